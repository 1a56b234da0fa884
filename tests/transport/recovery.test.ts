import { describe, expect, test } from "bun:test";
import { call, RUNTIMES, requestValue, sandbox, say, think, until } from "../support/index.ts";
import {
	cut,
	endEarly,
	failInStream,
	play,
	refusal,
	sharedPi,
	silence,
	stall,
	startProxy,
	withProbe,
} from "./support.ts";

const RETRIES = { retry: { enabled: false, provider: { maxRetries: 2 } } };
const garbage = { items: [], deliver: (_events, channel) => channel.write(["<html>"]) };

describe.each(RUNTIMES)("Pi on %s", (runtime) => {
	const at = sharedPi({ runtime, piSettings: RETRIES });

	test.each([
		["a cut socket", cut()],
		["a close frame", cut(undefined, 1011)],
		["a frame that is not JSON", garbage],
		["a lost response id", refusal(400, "previous_response_not_found")],
		["an expired socket", refusal(400, "websocket_connection_limit_reached")],
		["an expired token on an old socket", refusal(401, "token_expired")],
		["a 500", refusal(500, "server_error")],
		["a server error in the stream", failInStream("server_error")],
		["a 429 with a wait", refusal(429, undefined, "Wait", { "retry-after": "0.01" })],
		["a rate limit in the stream", failInStream("rate_limit_exceeded", "Please try again in 10ms.")],
		["slow_down", failInStream("slow_down")],
		["an overload with a wait", refusal(503, "server_is_overloaded", "Busy", { "retry-after": "0.01" })],
		["a wait inside the error", { status: 429, error: { message: "Wait", headers: { "Retry-After": "0.01" } } }],
		[
			"a lost response id without a code",
			{ ...refusal(400, undefined, "Invalid `previous_response_id`."), once: true },
		],
		["a 403 frame", { ...refusal(403), once: true }],
		["a 404 frame", { ...refusal(404), once: true }],
		[
			"an interrupted response",
			{ items: [say("lost")], response: { status: "incomplete", incomplete_details: { reason: "interrupted" } } },
		],
	])("%s is retried in full on a new socket", async (_name, fault) => {
		const { ways, reply, events, requests } = await at.play(fault, say("whole"));
		expect(ways).toEqual(["delta", "full"]);
		expect(requests[1].input).toEqual(requests[0].input);
		expect([reply.stopReason, reply.content.map(({ text }) => text)]).toEqual(["stop", ["whole"]]);
		expect(events.filter(({ type, message }) => type === "message_start" && message.role === "assistant")).toHaveLength(
			1,
		);
		expect((await at.play()).ways).toEqual(["delta"]);
	});

	test.each([
		[
			{ status: 429, error: { type: "usage_limit_reached", plan_type: "pro", resets_at: 4e9 } },
			/limit \(pro plan\)\. It resets in \d+ d/,
		],
		[{ status: 429, error: { type: "usage_not_included", message: "Upgrade" } }, /^Upgrade \(usage_not_included\)$/],
		[refusal(429, undefined, "Too many"), /^Too many \(HTTP 429\)$/],
		[refusal(429, "rate_limit_exceeded", "No wait named"), /No wait named/],
		[refusal(429, "rate_limit_exceeded", "Later", { "retry-after": "3600" }), /rate_limit_exceeded/],
		[refusal(400, "invalid_value", "Bad field"), /^Bad field \(invalid_value, HTTP 400\)$/],
		[failInStream("credit_balance_exhausted"), /credit_balance_exhausted/],
		[failInStream("organization_spend_limit_exceeded"), /organization_spend_limit/],
		[failInStream("project_spend_limit_exceeded"), /project_spend_limit/],
		[failInStream("inference_hook_denied"), /inference_hook_denied/],
		[failInStream("access_program_not_enabled"), /access_program_not_enabled/],
		[failInStream("invalid_prompt"), /invalid_prompt/],
		[failInStream("insufficient_quota"), /insufficient_quota/],
		[failInStream("server_is_overloaded"), /overloaded/],
	])("failure %# is final, and the next turn works", async (fault, message) => {
		const { ways, reply } = await at.play(fault);
		expect([ways, reply.stopReason]).toEqual([["delta"], "error"]);
		expect(reply.errorMessage).toMatch(message);
		expect((await at.play()).ways).toEqual(["full"]);
	});

	test("a call from a cut reply never runs, and the turn state outlives the socket", async () => {
		const mark = (text) => call("mark", { text });
		const broken = { ...cut([think("hm"), mark("lost")]), headers: { "x-codex-turn-state": "kept" } };
		const { requests } = await at.play(broken, [mark("once")]);
		expect(at.box.read("marks.txt")).toBe("once\n");
		expect(requestValue(requests[1], "x-codex-turn-state")).toBe("kept");
	});

	test("after its retries the turn moves to SSE, and the next turn returns to the socket", async () => {
		const { ways, reply } = await at.play(cut(), cut(), cut(), endEarly(), cut(), call("mark"));
		expect([ways, reply.stopReason]).toEqual([["delta", "full", "full", "sse", "sse", "sse", "sse"], "stop"]);
		expect((await at.play()).ways).toEqual(["full"]);
	});

	test("retries are bounded, and a stream without a closing event is an error", async () => {
		const { ways, reply } = await at.play(cut(undefined, 1009), endEarly(), endEarly(), endEarly());
		expect(ways).toEqual(["delta", "sse", "sse", "sse"]);
		expect(reply.errorMessage).toContain("ended before a terminal response event");
	});

	/** Makes the next turn need a handshake, and refuses each. */
	async function refuseHandshakes(answer) {
		const seen = { count: 0 };
		at.box.backend.onHandshake = () => ++seen.count && answer;
		await at.play(refusal(400, "invalid_value"));
		return seen;
	}

	test("426 means SSE for the session", async () => {
		const handshakes = await refuseHandshakes(refusal(426));
		expect([...(await at.play()).ways, ...(await at.play()).ways, handshakes.count]).toEqual(["sse", "sse", 1]);
	});

	test("a socket that keeps failing is left alone for a while", async () => {
		const handshakes = await refuseHandshakes(refusal(403));
		for (let turn = 0; turn < 3; turn++) expect((await at.play()).ways).toEqual(["sse"]);
		expect(handshakes.count).toBe(2);
		at.box.backend.onHandshake = undefined;
		await at.pi.command("/skip-minutes 2");
		expect((await at.play()).ways).toEqual(["full"]);
	});

	test("a refused login names the remedy", async () => {
		const denied = refusal(401, "invalid_token", "Bad token");
		await refuseHandshakes(denied);
		const { ways, reply } = await at.play(denied);
		expect(ways).toEqual(["sse"]);
		expect(reply.errorMessage).toMatch(/Bad token \(invalid_token, HTTP 401\)\n.*\/login/);
	});

	test("a 401 is repeated once, over either transport", async () => {
		const denied = refusal(401, "invalid_token");
		const twice = await at.play(denied, denied);
		expect([twice.ways, twice.reply.stopReason]).toEqual([["delta", "full"], "error"]);
		expect((await at.play(denied)).ways).toEqual(["full", "full"]);
		expect((await at.play(cut(undefined, 1009), denied)).ways).toEqual(["delta", "sse", "sse"]);
	});

	test("an abort closes the socket and keeps what had arrived", async () => {
		const from = at.pi.events.length;
		const playing = at.play(stall([say("partial")]));
		await at.pi.event((event) => event.assistantMessageEvent?.type === "text_end", from);
		await at.pi.send("abort");
		const { ways, reply } = await playing;
		expect([ways, reply.stopReason, reply.content[0].text]).toEqual([["delta"], "aborted", "partial"]);
		await until(() => at.box.backend.openSockets.size === 0);
	});

	test("an abort ends the wait for a retry", async () => {
		const count = at.box.backend.requests.length;
		const playing = at.play(refusal(429, "rate_limit_exceeded", "Wait", { "retry-after": "55" }));
		await until(() => at.box.backend.requests[count]);
		await at.pi.send("abort");
		expect((await playing).reply.stopReason).toBe("aborted");
	});

	test("a reply cut by the output cap is kept and not continued", async () => {
		const response = { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } };
		await at.pi.send("set_auto_compaction", { enabled: false });
		expect((await at.play({ items: [say("half")], response })).reply.stopReason).toBe("length");
		expect((await at.play()).ways).toEqual(["full"]);
	});
});

test("silence ends at Pi's deadlines: for the handshake, the headers and the stream", async () => {
	const piSettings = {
		httpIdleTimeoutMs: 400,
		websocketConnectTimeoutMs: 400,
		retry: { enabled: false, provider: { maxRetries: 30 } },
	};
	await using box = await sandbox({ piSettings });
	let handshakes = 0;
	box.backend.onHandshake = () => (++handshakes === 1 ? silence() : undefined);
	const tooLarge = (request) => (request.transport === "sse" ? silence() : cut([], 1009));
	box.backend.reply(stall(), tooLarge, silence, stall());
	expect((await box.print("hi")).stdout).toBe("done\n");
	expect(box.backend.requests.length).toBeGreaterThanOrEqual(5);
});

test("a socket that died in silence during a pause is given up at the connect deadline", async () => {
	using proxy = await startProxy();
	// On a slow machine a handshake may miss the deadline too, and the turn must not move to SSE for that.
	const piSettings = { websocketConnectTimeoutMs: 500, retry: { enabled: false, provider: { maxRetries: 60 } } };
	await using box = await sandbox({ extensions: withProbe, env: { HTTP_PROXY: proxy.url }, piSettings });
	proxy.backend = box.backend;
	const pi = await box.rpc();
	await play(box, pi);
	proxy.freeze();
	await pi.command("/skip-minutes 5");
	expect((await play(box, pi)).reply.stopReason).toBe("stop");
});

test("Pi reads a full context as an overflow, and retries what we gave up on", async () => {
	await using box = await sandbox({
		piSettings: { retry: { enabled: true, baseDelayMs: 1, provider: { maxRetries: 0 } } },
	});
	const pi = await box.rpc();
	const gaveUp = await play(box, pi, cut(), cut());
	expect([gaveUp.reply.stopReason, gaveUp.events.some(({ type }) => type === "auto_retry_start")]).toEqual([
		"stop",
		true,
	]);
	const { events } = await play(box, pi, failInStream("context_length_exceeded"));
	expect(events.find(({ type }) => type === "compaction_start").reason).toBe("overflow");
});
