import { expect, test } from "bun:test";
import { call, requestValue, sandbox, say, until } from "../support/index.ts";
import { play, simulateCache, withProbe } from "./support.ts";

async function start(options) {
	const box = await sandbox({ extensions: withProbe, ...options });
	const cache = simulateCache(box.backend);
	const pi = await box.rpc(["--approve"]);
	await pi.command("/hold-timers");
	/** Lets the waiting refresh happen, and gives its delay in minutes. */
	const ring = async () => JSON.parse(await pi.command("/ring"));
	return Object.assign(box, { pi, cache, ring });
}

test("Luna is refreshed for the chosen time on a socket of its own, and the cost is recorded", async () => {
	await using box = await start({
		model: "openai-codex/gpt-6-luna",
		settings: { openai: { lunaCacheKeepaliveMinutes: 5 } },
	});
	const { pi, ring } = box;
	const [turn] = (await play(box, pi)).requests;
	box.backend.reply(call("mark"));
	expect([await ring(), await ring(), await ring()]).toEqual([[2.5], [2.5], []]);

	expect(box.backend.requests).toHaveLength(3);
	expect(box.last.socket).not.toBe(turn.socket);
	expect(box.last.input.slice(0, -2)).toEqual(turn.input);
	expect([box.last.body.generate, requestValue(box.last, "x-codex-turn-state")]).toEqual([undefined, undefined]);
	expect(() => box.read("marks.txt")).toThrow();
	await until(() => box.backend.openSockets.size === 1);
	const recorded = box
		.read((await pi.send("get_state")).sessionFile)
		.split("\n")
		.filter((line) => line.includes('"cache_warm"'));
	expect(recorded.map((line) => JSON.parse(line).usage.cost.total > 0)).toEqual([true, true]);
	expect((await play(box, pi)).ways).toEqual(["delta"]);

	await pi.send("set_model", { provider: "openai-codex", modelId: "gpt-6-sol" });
	await ring();
	await play(box, pi);
	expect([await ring(), box.backend.requests.length]).toEqual([[], 5]);
});

test("a project's keepalive is bounded, and ends at a miss or a compaction", async () => {
	await using box = await start({ files: { ".pi/pi-codex-conversion.json": { openai: { cacheKeepalive: true } } } });
	const { pi, ring } = box;
	await play(box, pi);
	await play(box, pi);
	for (const expected of [[25], [25], [25], [25], []]) expect(await ring()).toEqual(expected);

	await play(box, pi);
	box.cache.evict();
	expect([await ring(), await ring()]).toEqual([[25], []]);

	await play(box, pi);
	await pi.send("compact");
	expect(await ring()).toEqual([]);
});

test("Pi's own warmer is stopped on the Codex backend, and stays on for a standard route", async () => {
	const cost = { input: 10, output: 10, cacheRead: 0.1, cacheWrite: 12 };
	const cached = { promptCache: { short: 12 }, contextWindow: 1_000_000, cost };
	await using box = await sandbox({
		extensions: withProbe,
		settings: { scope: { additionalProviders: ["warm"] } },
		providers: (origin) => ({
			"openai-codex": { baseUrl: `${origin}/backend-api`, modelOverrides: { "gpt-6-sol": cached } },
			warm: { baseUrl: `${origin}/v1`, api: "openai-responses", apiKey: "key", models: [{ id: "model", ...cached }] },
		}),
	});
	box.backend.fallback = () => ({ items: [say("ok")], usage: { input: 200_000 } });
	const pi = await box.rpc();
	await play(box, pi);
	await until(async () => (await pi.command("/seen")).includes("warming"));
	await pi.send("set_model", { provider: "warm", modelId: "model" });
	await play(box, pi);
	await until(() => box.backend.requests[2]);
	expect(box.backend.requests.slice(0, 3).map(({ body }) => body.model)).toEqual(["gpt-6-sol", "model", "model"]);
});
