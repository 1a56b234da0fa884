/**
 * Carries over pi-codex-conversion's `codex-usage.json`. It holds sums, most of which the sessions hold too, so only what
 * a month of it has beyond the ledger is added: deleted sessions and requests that were never saved.
 */
import * as v from "valibot";
import { CODEX_PROVIDER } from "../../common/codex-login.ts";
import { readText } from "../../common/files.ts";
import { clamp } from "../../common/values.ts";
import { assignHistoryOwner, changeAccount } from "../accounts.ts";
import { MINUTE } from "../calendar.ts";
import type { Ledger } from "../ledger.ts";
import { AMOUNTS, type Amounts, addAmounts, fingerprint, noAmounts, type Route, TOKENS } from "../rows.ts";
import type { Window } from "../windows.ts";

const Count = v.optional(v.pipe(v.number(), v.minValue(0), v.finite()), 0);
const Time = v.pipe(v.number(), v.minValue(0), v.maxValue(1e13), v.transform(Math.floor));
const Stats = v.pipe(
	v.object({ usd: Count, input: Count, output: Count, cacheRead: Count, cacheWrite: Count, requests: Count }),
	v.transform((stats): Amounts => ({ ...stats, missUsd: 0 })),
);
const Summary = v.object({ models: v.record(v.string(), Stats) });
const Period = v.object({
	start: Time,
	expectedReset: Time,
	end: v.optional(Time),
	source: v.fallback(v.picklist(["inferred", "manual", "session-history"]), "inferred"),
	summary: Summary,
	quota: v.optional(v.object({ at: Time, usedPercent: v.number() })),
	quotaEstimate: v.optional(v.number()),
});
const Account = v.object({
	since: Time,
	months: v.record(v.pipe(v.string(), v.regex(/^\d{4}-(0[1-9]|1[0-2])$/)), Summary),
	recent: v.optional(v.array(v.object({ at: Time, model: v.string(), stats: Stats })), []),
	current: v.optional(Period),
	closed: v.optional(v.record(v.string(), Period), {}),
	nonstandard: v.optional(v.unknown()),
	history: v.optional(v.object({ from: Time, to: Time })),
});
const File = v.object({
	version: v.literal(1),
	accounts: v.record(v.string(), Account),
	historyOwner: v.optional(v.string()),
});

type LegacyAccount = v.InferOutput<typeof Account> & { key: string };

export interface LegacyFile {
	accounts: LegacyAccount[];
	owner: string | undefined;
	/** The time that it covers. */
	from: number;
	to: number;
}

/** The legacy file dates a response by its end, and the ledger by its start. This is the most that they differ. */
const LONGEST_RESPONSE = 30 * MINUTE;
/** A compaction's session entry is written up to this long after its record in the legacy file. */
const ENTRY_DELAY = 1000;

export function readLegacyFile(path: string, modified: number): LegacyFile {
	const file = v.parse(File, JSON.parse(readText(path) ?? ""));
	const accounts = Object.entries(file.accounts).map(([key, account]) => ({ ...account, key }));
	const starts = accounts.map(({ since, history }) => Math.min(since - LONGEST_RESPONSE, history?.from ?? since));
	const ends = accounts.map(({ recent, history }) =>
		recent.length > 0 ? recent.reduce((end, { at }) => Math.max(end, at), history?.to ?? 0) + ENTRY_DELAY : modified,
	);
	const to = Math.ceil(Math.max(0, ...ends));
	return { accounts, owner: file.historyOwner, from: Math.min(to, ...starts), to };
}

/** Adds what the file has beyond the ledger, in place of what an earlier call added. */
export function addLegacyUsage(ledger: Ledger, file: LegacyFile): void {
	for (const row of ledger.nonTurnRows("legacy")) ledger.remove(row);
	if (file.owner) assignHistoryOwner(ledger, file.owner);
	const add = shortfallAdder(ledger, file);
	// Single responses come first, then windows, then months, so that each amount gets the most exact date available.
	for (const account of file.accounts) addRecent(ledger, account, add);
	for (const account of file.accounts) {
		const periods = [...Object.values(account.closed), ...(account.current ? [account.current] : [])];
		const windows = periods.map(
			({ start, end, expectedReset, summary }) => [start, end ?? expectedReset, summary] as const,
		);
		const months = Object.entries(account.months).map(([month, summary]) => [...monthSpan(month), summary] as const);
		// Windows that span two months come last, since the file does not say how their amounts divide between the two.
		windows.sort(([a, b], [c, d]) => splitByMonth(a, b).length - splitByMonth(c, d).length);
		for (const [start, end, summary] of [...windows, ...months]) {
			for (const part of splitByMonth(start, end)) {
				const held = heldByModel(ledger, file, start, end);
				const at = dateForSpan(file, account, ...part);
				for (const [model, stats] of modelsOf(summary)) add(account, at, model, subtract(stats, held.get(model)));
			}
		}
		changeAccount(ledger, account.key, account.since, (own) => {
			own.since = Math.min(own.since, account.since);
			own.windows = joinWindows(periods.map(toWindow), own.windows);
		});
	}
	// Above, each account was compared with the sessions of all accounts, which can leave part of a month unadded.
	for (const account of file.accounts) {
		for (const [month, summary] of Object.entries(account.months)) {
			const [start, end] = monthSpan(month);
			const at = dateForSpan(file, account, start, end);
			for (const [model, stats] of modelsOf(summary)) add(account, at, model, stats);
		}
	}
}

type Add = (account: LegacyAccount, at: number, model: string, wanted: Amounts) => void;

/** Adds rows, but in each month never more than the file has beyond the ledger. */
function shortfallAdder(ledger: Ledger, file: LegacyFile): Add {
	const room = new Map<string, Amounts>();
	for (const month of new Set(file.accounts.flatMap(({ months }) => Object.keys(months)))) {
		const held = heldByModel(ledger, file, ...monthSpan(month));
		const claimed = new Map<string, Amounts>();
		for (const [model, stats] of file.accounts.flatMap(({ months }) => modelsOf(months[month]))) {
			claimed.set(model, addAmounts(claimed.get(model) ?? noAmounts(), stats));
		}
		for (const [model, stats] of claimed) room.set(`${month} ${model}`, subtract(stats, held.get(model)));
	}
	let serial = 0;
	return ({ key, nonstandard }, at, model, wanted) => {
		const place = `${monthOf(at)} ${model}`;
		const left = room.get(place) ?? noAmounts();
		const rest = subtract(left, wanted);
		const taken = subtract(left, rest);
		room.set(place, rest);
		if (AMOUNTS.every((name) => taken[name] === 0)) return;
		const route: Route = {
			account: key,
			provider: CODEX_PROVIDER,
			model,
			reasoning: "",
			tier: "",
			multiplier: 1,
			kind: "other",
			source: "legacy",
			priced: taken.usd > 0 ? 1 : 0,
			custom: nonstandard ? 1 : 0,
		};
		ledger.add({ id: "", project: "" }, [{ ...taken, at, fingerprint: fingerprint(`legacy ${serial++}`), route }]);
	};
}

/** The file lists its last week response by response. Missing ones are added, and imported ones get their account. */
function addRecent(ledger: Ledger, account: LegacyAccount, add: Add): void {
	const signature = (model: string, stats: Amounts) => [model, ...TOKENS.map((name) => stats[name])].join();
	const from = account.recent.reduce((first, { at }) => Math.min(first, at), Date.now()) - LONGEST_RESPONSE;
	const to = account.recent.reduce((last, { at }) => Math.max(last, at), 0) + MINUTE;
	const rows = Map.groupBy(ledger.rows(from, to), (row) => signature(row.route.model, row));
	const claimed = [];
	for (const { at, model, stats } of account.recent) {
		const row = rows.get(signature(modelName(model), stats))?.shift();
		if (!row) add(account, at, modelName(model), stats);
		else if (!row.route.account) claimed.push(row);
	}
	for (const row of claimed) {
		ledger.remove(row);
		ledger.add(ledger.session(row.session), [{ ...row, route: { ...row.route, account: account.key } }]);
	}
}

function toWindow({ start, expectedReset, end, source, quota, quotaEstimate }: v.InferOutput<typeof Period>): Window {
	const closing = end !== undefined && quotaEstimate !== undefined && { at: end, usedPercent: quotaEstimate };
	return { start, resetAt: expectedReset, end, source, quota: closing || quota };
}

/** Joins the legacy file's windows with those in the ledger, which win where the two overlap. */
function joinWindows(legacy: Window[], own: Window[]): Window[] {
	const seen = own.filter((window) => window.source !== "session-history");
	const first = seen[0]?.start ?? Number.POSITIVE_INFINITY;
	const older = legacy.filter(({ start }) => start < first - 60 * MINUTE).sort((a, b) => a.start - b.start);
	if (older.length === 0) return own;
	if (seen.length === 0) return older;
	return [...older.map((window) => ({ ...window, end: Math.min(window.end ?? window.resetAt, first) })), ...seen];
}

function monthSpan(month: string): [from: number, to: number] {
	const [year = 0, number = 0] = month.split("-").map(Number);
	return [Date.UTC(year, number - 1), Date.UTC(year, number)];
}

const monthOf = (at: number) => new Date(at).toISOString().slice(0, 7);

function splitByMonth(start: number, end: number): [from: number, to: number][] {
	const [, turn] = monthSpan(monthOf(start));
	return turn < end
		? [
				[start, turn],
				[turn, end],
			]
		: [[start, end]];
}

const modelName = (key: string) => key.replace(/^model:/, "");

function modelsOf(summary: v.InferOutput<typeof Summary> | undefined): [string, Amounts][] {
	return Object.entries(summary?.models ?? {}).map(([key, stats]) => [modelName(key), stats]);
}

/** What the ledger has for the part of a span that the file covers. */
function heldByModel(ledger: Ledger, file: LegacyFile, start: number, end: number): Map<string, Amounts> {
	const models = new Map<string, Amounts>();
	for (const sum of ledger.sums(Math.max(start, file.from), Math.min(end, file.to))) {
		models.set(sum.route.model, addAmounts(models.get(sum.route.model) ?? noAmounts(), sum));
	}
	return models;
}

/** The time at which a sum over a span is recorded: the middle of the part that the file covers. */
function dateForSpan(file: LegacyFile, { since }: LegacyAccount, start: number, end: number): number {
	return Math.floor((clamp(since, start, end - 1) + clamp(file.to - 1, start, end - 1)) / 2);
}

/** No amount goes below zero, and a difference that is only floating-point rounding becomes zero. */
function subtract(amounts: Amounts, other = noAmounts()): Amounts {
	const rest = noAmounts();
	for (const name of AMOUNTS) if (amounts[name] - other[name] > 1e-8) rest[name] = amounts[name] - other[name];
	return rest;
}
