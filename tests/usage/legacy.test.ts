import { expect, test } from "bun:test";
import { readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { accountHash } from "../../src/common/codex-login.ts";
import { sandbox } from "../support/index.ts";
import { DAY, Session } from "./sessions.ts";
import { analyse, rowsBy, sessionsOf } from "./support.ts";

const START = Date.UTC(2026, 7, 28);
const [OWNER, OTHER] = [accountHash("loopback-account"), accountHash("other")];

/** Each response has 1,000 input tokens for each dollar. */
const statsOf = (calls) => {
	const usd = calls.reduce((sum, call) => sum + call.usd, 0);
	return {
		usd,
		input: usd * 1000,
		output: calls.length * 100,
		cacheRead: 0,
		cacheWrite: 0,
		requests: calls.length,
		unpriced: 0,
	};
};
const summary = (calls) => ({ total: statsOf(calls), models: { "model:gpt-6-sol": statsOf(calls) } });
const call = (day, usd) => ({ at: START + day * DAY, usd });

/** An account as pi-codex-conversion keeps it: a closed first week, and the last week's responses one by one. */
function account(calls) {
	const months = Object.entries(Object.groupBy(calls, ({ at }) => new Date(at).toISOString().slice(0, 7)));
	const period = (day) => {
		const start = START + day * DAY;
		const own = calls.filter(({ at }) => at >= start && at < start + 7 * DAY);
		return { start, expectedReset: start + 7 * DAY, source: "inferred", partial: false, summary: summary(own) };
	};
	return {
		since: calls[0].at + 5000,
		total: summary(calls),
		months: Object.fromEntries(months.map(([month, own]) => [month, summary(own)])),
		recent: calls
			.filter(({ at }) => at > START + 20 * DAY)
			.map((each) => ({ at: each.at + 5000, model: "gpt-6-sol", stats: statsOf([each]) })),
		closed: {
			[START]: {
				...period(0),
				end: START + 7 * DAY,
				closedAt: START + 7 * DAY,
				reason: "scheduled",
				quotaEstimate: 42,
			},
		},
		current: period(21),
	};
}

const save = (box, ...calls) => {
	for (const { at, usd } of calls) new Session({ at }).turn({ usd, input: usd * 1000 }).save(sessionsOf(box));
};

test("codex-usage.json adds what the sessions lack, once, and is left as it was", async () => {
	await using box = await sandbox();
	const kept = [call(1, 1), call(6, 2), call(22, 4)];
	const deleted = [call(2, 8), call(12, 16), call(23, 32)];
	const calls = [...kept, ...deleted].sort((a, b) => a.at - b.at);
	const text = JSON.stringify({ version: 1, historyOwner: OWNER, accounts: { [OWNER]: account(calls) } });
	box.writeAgent({ "codex-usage.json": text });
	// The last is from after the switch, so the file cannot have counted it.
	save(box, ...kept, call(25, 64));

	const expected = { usd: 127, input: 127_000, requests: 7 };
	expect((await analyse(box, "--all")).totals).toMatchObject(expected);
	expect(await rowsBy(box, "month", "usd", "--timezone", "UTC")).toEqual({ "2026-08": 9, "2026-09": 118 });
	expect(await rowsBy(box, "day", "usd", "--timezone", "UTC")).toMatchObject({ "2026-09-20": 32 });
	expect((await analyse(box, "--all", "--by", "window")).rows).toMatchObject([
		{ usd: 16 },
		{ usd: 11, quotaPercent: 42 },
		{ usd: 100 },
	]);

	save(box, ...deleted);
	expect((await analyse(box, "--all")).totals).toMatchObject(expected);
	expect(await rowsBy(box, "kind")).toEqual({ turn: 7 });
	expect(readFileSync(join(box.agentDir, "codex-usage.json"), "utf8")).toBe(text);
});

test("its accounts stay apart", async () => {
	await using box = await sandbox();
	const [own, others] = [[call(22, 1)], [call(23, 2), call(24, 4)]];
	box.writeAgent({
		"codex-usage.json": {
			version: 1,
			historyOwner: OWNER,
			accounts: { [OWNER]: account(own), [OTHER]: account(others) },
		},
	});
	save(box, own[0], others[0]);
	expect(await rowsBy(box, "account", "usd")).toEqual({ [OWNER.slice(0, 8)]: 1, [OTHER.slice(0, 8)]: 6 });
	expect((await analyse(box, "--all")).warnings).toEqual([expect.stringContaining("several accounts")]);
	expect(await analyse(box, "--all", "--account", OTHER.slice(0, 4))).toMatchObject({
		totals: { usd: 6 },
		warnings: [],
	});
});

test("responses after its last write come on top", async () => {
	await using box = await sandbox();
	const later = call(2, 5);
	box.writeAgent({ "codex-usage.json": { version: 1, accounts: { [OWNER]: account([call(1, 3)]) } } });
	utimesSync(join(box.agentDir, "codex-usage.json"), new Date(), new Date(later.at - 100));
	save(box, later);
	expect((await analyse(box, "--all")).totals).toMatchObject({ usd: 8, requests: 2 });
});

test("a broken one is reported, and the sessions still count", async () => {
	await using box = await sandbox({
		agentFiles: { "codex-usage.json": '{"version":1,"accounts":{"a":{"since":"x"}}}' },
	});
	save(box, call(1, 1));
	expect(await analyse(box, "--all")).toMatchObject({
		totals: { usd: 1 },
		warnings: [expect.stringContaining("codex-usage.json")],
	});
});
