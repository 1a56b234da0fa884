/**
 * Compaction, keepalive and tool entries name no response, and one may hold the sum of several. Each gives way to the
 * live rows just before it whose tokens add up to exactly its own, since those know account, model and tier.
 */
import type { Ledger, StoredRow } from "./ledger.ts";
import { addAmounts, noAmounts, type Row, sameTokens } from "./rows.ts";

/** From the start of the first request to the writing of its entry. */
export const LONGEST_WAIT = 2 * 3_600_000;
/** How many of a session's latest requests are tried in every combination. More are tried only as an unbroken run. */
const MIXED_PARTS = 8;

export async function foldLiveRows(ledger: Ledger): Promise<void> {
	if (findPairs(ledger).length === 0) return;
	await ledger.write(() => {
		for (const [entry, live, ...more] of findPairs(ledger)) {
			for (const row of [entry, live, ...more]) ledger.remove(row);
			// One takes the entry's identity, which keeps the entry's copies out. A subagent's needs its own for its session.
			const heir = { ...live, at: entry.at, fingerprint: entry.fingerprint };
			const first = entry.route.kind === "other" ? [{ ...heir, ...noAmounts() }, live] : [heir];
			const parts = [...first, ...more].map((row): Row => {
				const kind = entry.route.kind === "other" ? row.route.kind : entry.route.kind;
				return { ...row, route: { ...row.route, kind, source: "folded" } };
			});
			ledger.add(ledger.session(live.session), parts);
		}
	});
}

type Pair = [entry: StoredRow, live: StoredRow, ...more: StoredRow[]];

function findPairs(ledger: Ledger): Pair[] {
	const live = ledger.sideRows("live");
	if (!live[0]) return [];
	const pairs: Pair[] = [];
	const recent = new Set<StoredRow>();
	let next = 0;
	for (const entry of ledger.sideRows("entry", live[0].at)) {
		for (let row = live[next]; row && row.at <= entry.at; row = live[++next]) recent.add(row);
		for (const row of recent) if (row.at < entry.at - LONGEST_WAIT) recent.delete(row);
		// The entry may be a fork's copy, so its own session says nothing.
		for (const rows of Map.groupBy(recent, (row) => row.session).values()) {
			const [first, ...more] = partsOf(entry, rows.reverse());
			if (!first) continue;
			for (const row of [first, ...more]) recent.delete(row);
			pairs.push([entry, first, ...more]);
			break;
		}
	}
	return pairs;
}

/** Those of `rows`, which are newest first, whose tokens add up to the entry's. */
export function partsOf(entry: StoredRow, rows: StoredRow[]): StoredRow[] {
	for (const parts of choices(rows)) {
		if (sameTokens(parts.reduce(addAmounts, noAmounts()), entry)) return parts;
	}
	return [];
}

function* choices(rows: StoredRow[]): Generator<StoredRow[]> {
	const latest = rows.slice(0, MIXED_PARTS);
	for (let mask = 1; mask < 2 ** latest.length; mask++) yield latest.filter((_, index) => mask & (1 << index));
	for (let count = MIXED_PARTS + 1; count <= rows.length; count++) yield rows.slice(0, count);
}
