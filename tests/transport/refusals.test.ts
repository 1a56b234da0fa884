/** If the request that Pi alone would send succeeds, ours does. */
import { describe, expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { CHALLENGE } from "../../src/selftest/refusals.ts";
import { call, declaredTools, isLite, sandbox, say, toolNames } from "../support/index.ts";
import { failInStream, how, NO_REWIND, play, profiles, refusal, sharedPi, withProbe } from "./support.ts";

const mark = (text) => call("mark", { text });
const EVERY_EXTRA = {
	settings: { openai: { fast: true } },
	piSettings: { retry: { enabled: false, provider: { maxRetries: 1 } } },
	agentFiles: profiles({ id: "openai-codex/gpt-6-sol", responses: { mode: "lite" } }),
};

describe("with every extra in use", () => {
	const at = sharedPi(EVERY_EXTRA);
	const uses = ({ transport, body, headers }) => ({
		delta: body.previous_response_id !== undefined,
		socket: transport === "websocket",
		lite: isLite({ transport, body, headers }),
		service_tier: body.service_tier !== undefined,
	});

	test.each([
		["lite", "Responses Lite", 1],
		["service_tier", "fast mode", 1],
		["socket", "the WebSocket", 2],
		["tool_search", "tool search", 1],
		["verbosity", "the field text.verbosity", 1],
	])("a refusal of %s costs few requests, is told once, and is tried again later", async (lacking, label, cost) => {
		const { backend } = at.box;
		backend.lacks.add(lacking);
		expect((await at.play(mark("a"), mark("b"))).reply.stopReason).toBe("stop");
		await at.play();
		expect(at.declined()).toHaveLength(cost);
		expect(at.told()).toEqual([expect.stringMatching(`^pi-codex: openai-codex/gpt-6-sol refused ${label}[^\n]*$`)]);
		const others = { delta: lacking !== "socket", socket: true, lite: true, service_tier: true };
		expect(uses(at.box.last)).toMatchObject(lacking in others ? { ...others, [lacking]: false } : others);
		expect(await at.pi.command("/codex status")).toContain(`paused: ${label}`);

		backend.lacks.clear();
		await at.pi.command("/skip-minutes 11");
		await at.play(mark("c"));
		expect(Object.values(uses(at.box.last))).toEqual([true, true, true, true]);
		expect([toolNames(at.box.last).includes("tool_search"), at.box.last.body.text.verbosity]).toEqual([true, "low"]);
	});

	test("deltas go after a second loss in a row, and the socket stays", async () => {
		at.box.backend.lacks.add("delta");
		expect((await at.play(mark("a"), mark("b"), mark("c"))).ways).toEqual(Array(4).fill("full"));
		expect([at.declined().length, at.told()]).toEqual([2, [expect.stringContaining("only new input")]]);
	});

	test("a server that keeps forgetting its responses gets no more deltas either", async () => {
		const lost = refusal(400, "previous_response_not_found");
		const { ways } = await at.play(lost, mark("a"), lost, mark("b"), mark("c"));
		expect(ways).toEqual(["delta", "full", "delta", "full", "full", "full"]);
		expect(at.told()).toEqual([expect.stringContaining("only new input")]);
	});

	test("the fifth resend is Pi's own request, and what it left out is told in one line", async () => {
		at.box.backend.vague = true;
		at.box.backend.lacks.add("metadata");
		expect((await at.play(mark("a"))).reply.stopReason).toBe("stop");
		expect([at.declined().length, at.told()]).toEqual([5, [expect.stringMatching(/hosted tools, or Codex metadata/)]]);
	});

	test("a full context is not sent again in plainer forms, even when its error has no code", async () => {
		await at.pi.send("set_auto_compaction", { enabled: false });
		const { ways } = await at.play(refusal(400, undefined, "Your input exceeds the context window of this model."));
		await at.pi.send("set_auto_compaction", { enabled: true });
		expect([ways, at.declined()]).toEqual([["delta"], []]);
	});

	test("an error that explains nothing leads to the same place, and only its cause stays off", async () => {
		at.box.backend.vague = true;
		at.box.backend.lacks.add("service_tier");
		await at.play(mark("a"), mark("b"));
		expect(at.declined().map(how)).toEqual(["delta", "full", "sse", "sse"]);
		expect(uses(at.box.last)).toEqual({ delta: true, socket: true, lite: true, service_tier: false });
	});

	test("a request that is refused in every form fails, and nothing is given up for it", async () => {
		const { reply } = await at.play(refusal(400, "invalid_value", "Bad input"));
		expect([reply.errorMessage, at.declined().length, at.told()]).toEqual([
			"Bad input (invalid_value, HTTP 400)",
			5,
			[],
		]);
		await at.play(mark("a"));
		expect(Object.values(uses(at.box.last))).toEqual([true, true, true, true]);
	});

	test.each([
		refusal(400, "invalid_prompt"),
		refusal(403, "cyber_policy"),
		refusal(403, "access_program_not_enabled"),
		refusal(400, "credit_balance_exhausted"),
		refusal(402),
		refusal(400, "content_filter"),
		failInStream("data_residency_mismatch"),
	])("refusal %# is final at once", async (final) => {
		const { ways, reply } = await at.play(final);
		expect([ways, reply.stopReason, at.declined()]).toEqual([["delta"], "error", []]);
	});

	test("an unknown error inside the stream is taken for a refusal once its retries are used up", async () => {
		const { backend } = at.box;
		const { fallback } = backend;
		const unknown = { items: [], deliver: (_events, channel) => failInStream("odd").deliver([{}], channel) };
		backend.fallback = (request) => (isLite(request) ? unknown : say("done"));
		const { reply } = await at.play();
		backend.fallback = fallback;
		expect([reply.stopReason, at.told()]).toEqual(["stop", [expect.stringContaining("Responses Lite")]]);
	});

	test("a Cloudflare challenge is one line of cause and remedy", async () => {
		await at.play(refusal(400, "invalid_prompt"));
		at.box.backend.challenges = true;
		expect((await at.play()).reply.errorMessage).toMatch(/^Cloudflare stopped the request[^<\n]*VPN[^<\n]*$/);
	});

	test.each([
		["challenged", CHALLENGE],
		["refused", refusal(400)],
	])("a handshake that is %s moves to SSE, and says so", async (_name, answer) => {
		await at.play(refusal(400, "invalid_prompt"));
		at.box.backend.onHandshake = () => answer;
		expect([(await at.play()).ways, at.told()]).toEqual([["sse"], [expect.stringContaining("refused the WebSocket")]]);
	});

	test("for any set of refused extras, the task finishes and each tool runs once", async () => {
		const extras = ["delta", "socket", "lite", "service_tier", "tool_search", "verbosity", "metadata"];
		const { backend } = at.box;
		await fc.assert(
			fc.asyncProperty(fc.subarray(extras), fc.boolean(), async (lacking, vague) => {
				// Pi alone sends a verbosity too, so that one can be given up only when the error names it.
				fc.pre(!vague || !lacking.includes("verbosity"));
				backend.lacks.clear();
				for (const name of lacking) backend.lacks.add(name);
				backend.vague = vague;
				rmSync(join(at.box.cwd, "marks.txt"), { force: true });
				await at.pi.send("new_session");
				const steps = ["1", "2", "3", "4", "5", "6", "7"];
				const { reply, requests } = await at.play(...steps.map(mark), say("finished"));
				expect([reply.content[0].text, at.box.read("marks.txt")]).toEqual(["finished", `${steps.join("\n")}\n`]);

				const refusedBetween = (from, to) =>
					backend.declined.filter(({ receivedAt }) => receivedAt > from && receivedAt < to);
				const times = requests.map(({ receivedAt }) => receivedAt);
				for (const [index, time] of times.slice(1).entries())
					expect(refusedBetween(times[index], time).length).toBeLessThanOrEqual(vague ? 5 : 7);
				expect(refusedBetween(times.at(-2), times.at(-1))).toEqual([]);
			}),
			{
				seed: 13,
				numRuns: 20,
				examples: [
					[extras, false],
					[extras.filter((name) => name !== "verbosity"), true],
				],
			},
		);
	});
});

test("the output cap, hosted tools and a proxy's strict field are given up too", async () => {
	await using box = await sandbox({
		model: "openai-codex/gpt-5.5",
		settings: {
			scope: { additionalProviders: ["other"] },
			tools: { webSearchMode: "declared", imageGenerationMode: "off" },
		},
	});
	for (const name of ["max_output_tokens", "hosted_tools"]) box.backend.lacks.add(name);
	const pi = await box.rpc();
	expect((await play(box, pi)).reply.stopReason).toBe("stop");
	expect([box.last.body.max_output_tokens, toolNames(box.last).includes("web_search")]).toEqual([undefined, false]);
	expect((await play(box, pi)).requests[0].transport).toBe("websocket");

	await pi.send("set_model", { provider: "other", modelId: "plain" });
	await play(box, pi);
	expect(declaredTools(box.last).map(({ strict }) => strict)).not.toContain(undefined);
	box.backend.lacks.add("strict");
	expect((await play(box, pi)).reply.stopReason).toBe("stop");
});

test("on Pi's own transport, a refused request goes once more without our additions", async () => {
	await using box = await sandbox({
		model: "openai/gpt-5.4-nano",
		settings: NO_REWIND,
		extensions: withProbe,
		providers: (origin) => ({ openai: { baseUrl: `${origin}/v1`, apiKey: "sk-key" } }),
	});
	const { backend } = box;
	const pi = await box.rpc();
	const hopeless = await play(box, pi, refusal(400, "invalid_value"));
	expect([hopeless.reply.stopReason, backend.declined.length, pi.notices]).toEqual(["error", 1, []]);

	backend.lacks.add("verbosity");
	const { reply } = await play(box, pi, mark("a"), mark("b"));
	expect([reply.stopReason, box.read("marks.txt"), backend.declined.length]).toEqual(["stop", "a\nb\n", 2]);
	expect(pi.notices).toEqual([expect.stringContaining("refused verbosity")]);
	backend.lacks.clear();
	await pi.command("/skip-minutes 11");
	expect((await play(box, pi)).requests[0].body.text).toEqual({ verbosity: "low" });
});

test("a workspace that is pinned to a region names it on the socket, over SSE and at other endpoints", async () => {
	await using box = await sandbox({ extensions: withProbe, settings: { tools: { webSearchMode: "declared" } } });
	box.backend.routes.set("POST /backend-api/codex/alpha/search", () => Response.json({ output: "found" }));
	box.backend.maxMessageBytes = 50_000;
	const pi = await box.rpc();
	for (const claims of [
		{ chatgpt_compute_residency: "eu" },
		{ chatgpt_data_residency: "us" },
		{ chatgpt_compute_residency: "no_constraint" },
	]) {
		box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth("pinned", claims) } });
		expect(await pi.tool("web_search", { search_query: [{ q: "x" }] })).toBe("found");
		expect(box.last.transport).toBe("websocket");
	}

	// A frame over the handshake's limit would get a reset, so it is never sent.
	box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth("pinned", { chatgpt_compute_residency: "eu" }) } });
	await play(box, pi);
	let handshakes = 0;
	box.backend.onHandshake = () => void handshakes++;
	const { ways, reply } = await play(box, pi, mark("é".repeat(30_000)));
	expect([ways, reply.stopReason, handshakes]).toEqual([["delta", "sse"], "stop", 0]);
});
