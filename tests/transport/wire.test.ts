/** Properties of the pure parts, and the backend's own strictness. */
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { loopbackToken } from "../../src/selftest/account.ts";
import { findFault, findRequestFault } from "../../src/selftest/validate.ts";
import { findChange, toDelta } from "../../src/transport/continuation.ts";
import { mergeDeltas } from "../../src/transport/events.ts";
import { Failure, httpFailure } from "../../src/transport/failure.ts";
import { formatFields, parseFields } from "../../src/transport/log.ts";
import { proxyFor } from "../../src/transport/proxy.ts";
import { createRecovery } from "../../src/transport/recovery.ts";
import { repairInput } from "../../src/transport/repair.ts";
import { call } from "../support/index.ts";

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 3, numRuns: 300 });
const json = (value) => JSON.parse(JSON.stringify(value));

test("a delta is sent exactly when the request extends the one before it", async () => {
	const content = fc.oneof(fc.constantFrom("a", [], {}, null, undefined), fc.jsonValue({ maxDepth: 2 }));
	const items = fc.array(fc.record({ role: fc.constantFrom("user", "developer"), content }), { maxLength: 4 });
	await check(items, items, fc.nat(4), (before, added, kept) => {
		const baseline = { responseId: "r", body: { model: "m", input: before }, output: [] };
		const body = { model: "m", input: [...structuredClone(before.slice(0, kept)), ...added], max_output_tokens: kept };
		const extended = Bun.deepEquals(json(body.input.slice(0, before.length)), json(before));
		expect(findChange(baseline, body) === undefined).toBe(extended);
		if (extended) expect(json([...before, ...toDelta(baseline, body).input])).toEqual(json(body.input));
	});
});

test("a change is named by its place, without its content", () => {
	const made = call("run", { a: 1 });
	const baseline = { body: { model: "m", input: [{ role: "user", content: "secret" }] }, output: [made] };
	const detail = (body) => findChange(baseline, { ...baseline.body, ...body }).detail;
	expect(detail({ service_tier: "priority" })).toBe("service_tier changed");
	expect(detail({ input: [{ role: "user", content: "other" }] })).toBe("input[0] user message changed");
	expect(detail({})).toBe("input[1] function_call removed");
	expect(detail({ input: [...baseline.body.input, { ...made, arguments: '{"a":2}' }] })).toBe(
		"input[1] function_call changed",
	);
});

test("merging keeps each character with its item, and in order with other events", async () => {
	const delta = fc.record({
		type: fc.constantFrom("a.delta", "b.delta"),
		output_index: fc.nat(1),
		summary_index: fc.nat(1),
		delta: fc.string(),
	});
	const spelled = (events) =>
		events.flatMap(({ delta, ...event }) =>
			delta === undefined ? event : [...delta].map((char) => ({ ...event, char })),
		);
	await check(fc.array(fc.oneof(delta, fc.constant({ type: "done" })), { maxLength: 30 }), (events) => {
		expect(spelled(mergeDeltas(events.map(Object.freeze)))).toEqual(spelled(events));
	});
	expect(mergeDeltas(["a", "b"].map((delta) => ({ type: "t", delta })))).toEqual([{ type: "t", delta: "ab" }]);
});

test("any mix of calls, outputs and images is repaired into one that the backend takes", async () => {
	const image = fc
		.constantFrom("", "AAAA", "/9j/4AAQ", "iVBORw0KGgo=")
		.map((data) => [{ type: "input_image", image_url: `data:image/png;base64,${data}` }]);
	const kind = fc.constantFrom("function_call", "custom_tool_call");
	const item = fc.oneof(
		fc.tuple(kind, fc.nat(3)).map(([type, id]) => ({ type, call_id: `${id}`, name: "n", arguments: "{}", input: "" })),
		fc
			.tuple(kind, fc.nat(3), image)
			.map(([type, id, output]) => ({ type: `${type}_output`, call_id: `${id}`, output })),
		image.map((content) => ({ role: "user", content })),
	);
	await check(fc.array(item), (input) => {
		const repaired = repairInput(input);
		expect(findFault(repaired)).toBeUndefined();
		expect(repairInput(repaired)).toEqual(repaired);
	});
});

test("log fields survive any text, on one line", async () => {
	const value = fc.oneof(
		fc.string({ unit: "binary" }),
		fc.constantFrom('a" b=1', "\\", "\n"),
		fc.integer(),
		fc.boolean(),
	);
	await check(fc.dictionary(fc.constantFrom("event", "cwd", "n_1"), value), (fields) => {
		expect(formatFields(fields)).not.toContain("\n");
		expect(parseFields(formatFields(fields))).toEqual({ ...fields });
	});
});

test("the first retry is immediate, later ones back off, and then the transport changes", () => {
	const recover = createRecovery({ maxRetries: 5, maxRetryDelayMs: 60_000 });
	const withoutJitter = (remedy) => (remedy > 0 ? 200 * 2 ** Math.round(Math.log2(remedy / 200)) : remedy);
	const remedies = (stage) =>
		Array.from({ length: 6 }, () => withoutJitter(recover(new Failure("network", ""), stage)));
	const waits = [0, 200, 400, 800, 1600];
	expect(remedies("new")).toEqual([...waits, "fallback"]);
	expect(remedies("sse")).toEqual([...waits, "fail"]);
});

test.each([
	[502, "<h1>Bad gateway</h1>", "server", "Bad gateway (HTTP 502)"],
	[400, '{"detail":"Unsupported model"}', "request", "Unsupported model (HTTP 400)"],
	[500, "null", "server", "null (HTTP 500)"],
	[401, "", "authentication", "The request failed (HTTP 401)"],
])("HTTP %d with %j is understood", (status, text, kind, message) => {
	const failure = httpFailure(status, {}, text);
	expect([failure.kind, failure.message]).toEqual([kind, message]);
});

const user = (...content) => ({ role: "user", content });
const tool = { type: "function", name: "run", parameters: { type: "object" } };
const LITE = { "x-openai-internal-codex-responses-lite": "true" };
const liteFields = { parallel_tool_calls: false, reasoning: { context: "all_turns" } };
const picture = { type: "input_image", image_url: "data:image/png;base64,iVBORw0KGgo=" };

test.each([
	["no credentials", { authorization: undefined }, {}],
	["not the token's", { "chatgpt-account-id": "other" }, {}],
	["store must be false", {}, { store: true }],
	["input is empty", {}, { input: [] }],
	["declares run again", {}, { tools: [tool, tool] }],
	["invalid name", {}, { tools: [{ ...tool, name: "a.b" }] }],
	["not a valid image", {}, { input: [user({ ...picture, image_url: "data:image/png;base64,AAAA" })] }],
	["cannot be output_text", {}, { input: [user({ type: "output_text", text: "" })] }],
	["cannot have the id", {}, { input: [{ ...call("run"), id: "ctc_1" }] }],
	["No tool output", {}, { input: [call("run")] }],
	["before the end", {}, { input: [{ type: "compaction_trigger" }, user()] }],
	["no parallel", LITE, { ...liteFields, parallel_tool_calls: true }],
	["as input items", LITE, { ...liteFields, tools: [tool] }],
	[
		"outside a namespace",
		LITE,
		{ ...liteFields, input: [{ type: "additional_tools", role: "developer", tools: [tool] }] },
	],
	["has a detail", LITE, { ...liteFields, input: [user({ ...picture, detail: "auto" })] }],
])("the backend refuses: %s", (fault, headers, fields) => {
	const body = { model: "m", stream: true, store: false, input: [user(picture)], ...fields };
	const login = { authorization: `Bearer ${loopbackToken("a")}`, "chatgpt-account-id": "a" };
	const request = {
		transport: "sse",
		path: "/codex/responses",
		headers: { ...login, ...headers },
		body,
		input: body.input,
	};
	expect(findRequestFault(request)).toContain(fault);
});

test.each([
	["https://api.example.com", "example.com", true],
	["wss://example.com", ".Example.com", true],
	["https://api.example.com", "other, *.example.com", true],
	["https://example.com", "example.com:443", true],
	["http://[::1]:81", "::1", true],
	["http://[::1]:81", "[::1]:81", true],
	["https://example.com", "*", true],
	["https://example.com", "example.com:80", false],
	["https://badexample.com", "example.com,,", false],
])("%s with NO_PROXY=%s goes direct: %p", (url, NO_PROXY, direct) => {
	expect(proxyFor(url, { HTTP_PROXY: "proxy:1", NO_PROXY })).toBe(direct ? undefined : "http://proxy:1");
});

test("the proxy is the one that Pi's requests take, and is never gone round", () => {
	const env = { https_proxy: "http://secure", HTTP_PROXY: "http://plain", ALL_PROXY: "http://all" };
	expect(["wss://a", "ws://a"].map((url) => proxyFor(url, env))).toEqual(["http://secure", "http://plain"]);
	expect(proxyFor("wss://a", { ALL_PROXY: "http://all" })).toBe("http://all");
	expect(proxyFor("wss://a", { ALL_PROXY: "socks5://all" })).toBeUndefined();
	expect(() => proxyFor("wss://a", { HTTPS_PROXY: "socks5://secure" })).toThrow("http or https proxy");
});

test("a call may have further outputs only if they are named", () => {
	const cell = call("exec", "notify(1)");
	const output = { type: "custom_tool_call_output", call_id: cell.call_id, output: "text" };
	const noticed = [cell, output, { ...output, name: "exec" }];
	expect([repairInput(noticed), findFault(noticed)]).toEqual([noticed, undefined]);
	expect(findFault([cell, output, output])).toContain("No tool call found");
	expect(repairInput([cell, output, output]).at(-1).role).toBe("user");
});
