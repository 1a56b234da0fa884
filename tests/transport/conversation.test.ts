import { describe, expect, test } from "bun:test";
import { loopbackAuth } from "../../src/selftest/account.ts";
import { call, messages, RUNTIMES, requestValue, sandbox, say, think, toolOutputs, until } from "../support/index.ts";
import { how, PNG, play, refusal, simulateCache, startProxy, withProbe } from "./support.ts";

const mark = (text = "x") => call("mark", { text });
const state = (value, ...items) => ({ items, headers: { "x-codex-turn-state": value } });
const states = (requests) => requests.map((request) => requestValue(request, "x-codex-turn-state"));

describe.each(RUNTIMES)("Pi on %s", (runtime) => {
	test("one socket carries the prewarm, then only what is new", async () => {
		await using box = await sandbox({ runtime, extensions: withProbe });
		const pi = await box.rpc();
		await until(() => box.backend.prewarms[0]?.completedAt);
		const spaced = { ...mark(), arguments: '{ "text" : "x" }', namespace: "functions" };
		const first = await play(box, pi, state("one", think("hm"), spaced), state("ignored", mark()), say("done"));
		const second = await play(box, pi, state("two", mark()));

		expect([...first.ways, ...second.ways]).toEqual(Array(5).fill("delta"));
		expect(box.backend.requests.slice(1).map(({ body }) => body.input.length)).toEqual([1, 1, 1, 1]);
		expect(new Set(box.backend.requests.map(({ socket }) => socket))).toEqual(new Set([1]));
		expect(states(box.backend.requests)).toEqual([undefined, "one", "one", undefined, "two"]);
		expect(await pi.close()).toBe(0);
		await until(() => box.backend.openSockets.size === 0);
	});

	test("SSE sends zstd bodies and the turn state, and reads a last event without a blank line", async () => {
		await using box = await sandbox({
			runtime,
			extensions: withProbe,
			settings: { openai: { webSocketEnabled: false } },
		});
		const pi = await box.rpc();
		async function deliver(events, channel) {
			const bytes = Buffer.from(`: ping\n\n${events.map(channel.frame).join("").trimEnd()}`.replaceAll("\n", "\r\n"));
			const inside = bytes.lastIndexOf("🙂") + 2;
			channel.write([bytes.subarray(0, inside)]);
			await Bun.sleep(5);
			channel.write([bytes.subarray(inside)]);
			channel.end();
		}
		const { ways, requests, reply } = await play(box, pi, state("one", mark()), { items: [say("é🙂")], deliver });
		expect(ways).toEqual(["sse", "sse"]);
		expect(states(requests)).toEqual([undefined, "one"]);
		expect(box.last.headers["content-encoding"]).toBe("zstd");
		expect(reply.content[0].text).toBe("é🙂");
		expect(box.backend.prewarms).toEqual([]);
	});

	test("both transports use the proxy, unless NO_PROXY names the host", async () => {
		using proxy = await startProxy();
		await using box = await sandbox({ runtime });
		proxy.backend = box.backend;
		async function connections(env) {
			const before = proxy.connections;
			box.backend.reply({ items: [], deliver: (_events, channel) => channel.cut(1009) });
			const { stdout } = await box.run(box.piArgv(["-p", "hi"]), { env: { HTTP_PROXY: proxy.url, ...env } });
			const transports = box.backend.requests.slice(-2).map(({ transport }) => transport);
			expect([stdout, transports]).toEqual(["done\n", ["websocket", "sse"]]);
			return proxy.connections - before;
		}
		expect(await connections({})).toBe(2);
		expect(await connections({ NO_PROXY: "127.0.0.1" })).toBe(0);
	});
});

test("Pi's hooks fire in order with every raw event, while Pi parses merged deltas", async () => {
	await using box = await sandbox({ extensions: withProbe, env: { PROBE_TRACE: "1" } });
	const pi = await box.rpc();
	await play(box, pi, refusal(500, "server_error"), { items: [say("abcdef")], deltaSize: 2 });
	expect(JSON.parse(await pi.command("/seen"))).toEqual([
		...["headers", "request", 500, "error", 200, "response.created"],
		...["message", "ab", "cd", "ef", "message", "response.completed"],
	]);
	expect(box.last.headers["x-trace"]).toBeString();

	const text = "word ".repeat(2000);
	const { events, reply, ways } = await play(box, pi, { items: [say(text)], deltaSize: 4 });
	const deltas = events.flatMap(({ assistantMessageEvent: event }) =>
		event?.type === "text_delta" ? event.delta : [],
	);
	expect([deltas.join(""), reply.content[0].text, ways]).toEqual([text, text, ["delta"]]);
	expect(deltas.length).toBeLessThan(2500);
});

test("effort changes and hosted items keep the delta, and the whole prefix is cached after a resume", async () => {
	await using box = await sandbox();
	simulateCache(box.backend);
	const search = { type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "q" } };
	const found = { ...search, action: { ...search.action, sources: [{ url: "https://example.com" }] }, results: [1] };
	const image = { type: "image_generation_call", id: "ig_1", status: "completed", result: PNG };
	const pi = await box.rpc();
	await play(box, pi, [image, say("drawn")]);
	await pi.send("set_thinking_level", { level: "high" });
	const raised = await play(box, pi, [found, say("found")]);
	expect(raised.ways).toEqual(["delta"]);
	expect(box.last.body.reasoning.effort).toBe("medium");
	expect(box.last.body.input.at(-1)).toEqual({ type: "configuration_update", reasoning: { effort: "high" } });
	expect((await play(box, pi)).ways).toEqual(["delta"]);
	await pi.close();

	const prewarms = box.backend.prewarms.length;
	const resumed = await box.rpc(["--continue"]);
	await until(() => box.backend.prewarms[prewarms]?.completedAt);
	const { ways, reply } = await play(box, resumed);
	const sent = raised.requests[0].input;
	expect(ways).toEqual(["delta"]);
	expect(box.last.input.slice(0, sent.length + 1)).toEqual([...sent, search]);
	expect(sent).toContainEqual(image);
	expect(reply.usage.cacheRead).toBe(raised.reply.usage.totalTokens - raised.reply.usage.output);
});

test("a reply that leaves its turn open is followed by another request, but not without end", async () => {
	await using box = await sandbox();
	const pi = await box.rpc();
	const open = () => ({ ...state("one", say("thinking aloud")), response: { end_turn: false } });
	const { requests, reply } = await play(box, pi, open, say("answer"));
	expect([how(requests[1]), states(requests), reply.content[0].text]).toEqual(["delta", [undefined, "one"], "answer"]);
	expect(messages(box.last, "user")).toEqual(["go"]);
	box.backend.fallback = open;
	expect((await play(box, pi)).requests).toHaveLength(9);
});

test("a socket belongs to one session and account, and is replaced before the server's limit", async () => {
	await using box = await sandbox({ extensions: withProbe });
	const pi = await box.rpc();
	await play(box, pi);
	const { socket } = box.last;

	for (const options of [
		{ reasoningEffort: "low" },
		{ sessionId: "subagent" },
		{ sessionId: box.last.body.prompt_cache_key },
	]) {
		expect(await pi.command(`/ask ${JSON.stringify(options)}`)).toBe('"stop"');
		expect(box.last.socket).not.toBe(socket);
		expect(messages(box.last, "user")).toEqual(["aside"]);
		if (options.reasoningEffort) expect(box.last.body.reasoning.effort).toBe("low");
	}
	await pi.command("/skip-minutes 44");
	expect([(await play(box, pi)).ways, box.last.socket]).toEqual([["delta"], socket]);
	await pi.command("/skip-minutes 2");
	expect((await play(box, pi)).ways).toEqual(["full"]);

	box.writeAgent({ "auth.json": { "openai-codex": loopbackAuth("second") } });
	expect((await play(box, pi)).ways).toEqual(["full"]);
	expect(box.last.headers["chatgpt-account-id"]).toBe("second");
	await pi.send("new_session");
	await play(box, pi);
	await until(() => box.backend.openSockets.size === 1);
});

test("history that the server would refuse is repaired, after a resume too", async () => {
	await using box = await sandbox({ extensions: withProbe, piSettings: { images: { autoResize: false } } });
	const pi = await box.rpc();
	const images = () => JSON.stringify(box.last.input).split("input_image").length - 1;
	await play(box, pi, call("mark", { image: btoa("not an image") }), call("mark", { image: PNG }));
	expect(images()).toBe(1);

	const invalid = refusal(400, "invalid_value", "The image data you provided does not represent a valid image.");
	const { reply } = await play(box, pi, call("mark", { image: PNG.slice(0, 60) }), invalid);
	expect([reply.stopReason, images()]).toEqual(["stop", 1]);
	expect(pi.notices.join()).toContain("refused an image");
	await pi.close();

	const resumed = await box.rpc(["--continue"]);
	const lost = call("mark");
	await resumed.command(
		`/append ${JSON.stringify([lost, { type: "function_call_output", call_id: "gone", output: "kept" }])}`,
	);
	await play(box, resumed);
	expect(images()).toBe(1);
	expect(toolOutputs(box.last).at(-1).call_id).toBe(lost.call_id);
	expect(messages(box.last, "user").at(-1)).toContain("kept");
});
