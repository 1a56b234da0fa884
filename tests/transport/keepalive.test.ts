import { expect, test } from "bun:test";
import { call, requestValue, sandbox, until } from "../support/index.ts";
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
