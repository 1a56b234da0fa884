/**
 * Keeps a response from counting both as a live row and as a session entry.
 *
 * A turn has the same identity in both places. But compaction, keepalive and tool entries name no response, and one may
 * hold the sum of several. So each is replaced by the live rows just before it whose tokens add up to exactly its own.
 * The live rows are the ones to keep, since they know account, model and tier.
 */
import type { Ledger, StoredRow } from "../ledger.ts";
import { addAmounts, noAmounts, type Row, sameTokens } from "../rows.ts";

/** The longest time from the start of a request to the writing of the entry that reports it. */
export const LONGEST_ENTRY_DELAY = 2 * 3_600_000;
/** How many of a session's latest requests are tried in every combination. More are tried only as an unbroken run. */
const FREELY_COMBINED = 8;

export async function mergeLiveRows(ledger: Ledger): Promise<void> {
	if (findMatches(ledger).length === 0) return;
	await ledger.write(() => {
		for (const [entry, live, ...more] of findMatches(ledger)) {
			for (const row of [entry, live, ...more]) ledger.remove(row);
			// One row takes over the entry's identity, so that the entry's copies in forks are not added later. A subagent's
			// response must keep its own identity to match its own session file, so there an empty row does that.
			const substitute = { ...live, at: entry.at, fingerprint: entry.fingerprint };
			const first = entry.route.kind === "other" ? [{ ...substitute, ...noAmounts() }, live] : [substitute];
			const parts = [...first, ...more].map((row): Row => {
				const kind = entry.route.kind === "other" ? row.route.kind : entry.route.kind;
				return { ...row, route: { ...row.route, kind, source: "folded" } };
			});
			ledger.add(ledger.session(live.session), parts);
		}
	});
}

/** An entry, and the live rows that add up to it. */
type Match = [entry: StoredRow, live: StoredRow, ...more: StoredRow[]];

function findMatches(ledger: Ledger): Match[] {
	const live = ledger.nonTurnRows("live");
	if (!live[0]) return [];
	const matches: Match[] = [];
	const recent = new Set<StoredRow>();
	let next = 0;
	for (const entry of ledger.nonTurnRows("entry", live[0].at)) {
		for (let row = live[next]; row && row.at <= entry.at; row = live[++next]) recent.add(row);
		for (const row of recent) if (row.at < entry.at - LONGEST_ENTRY_DELAY) recent.delete(row);
		// The entry may be a fork's copy, so the live rows of every session are tried.
		for (const rows of Map.groupBy(recent, (row) => row.session).values()) {
			const [first, ...more] = rowsAddingUpTo(entry, rows.reverse());
			if (!first) continue;
			for (const row of [first, ...more]) recent.delete(row);
			matches.push([entry, first, ...more]);
			break;
		}
	}
	return matches;
}

/** Those of `rows`, which are newest first, whose tokens add up to the entry's. */
export function rowsAddingUpTo(entry: StoredRow, rows: StoredRow[]): StoredRow[] {
	for (const parts of combinations(rows)) {
		if (sameTokens(parts.reduce(addAmounts, noAmounts()), entry)) return parts;
	}
	return [];
}

function* combinations(rows: StoredRow[]): Generator<StoredRow[]> {
	const latest = rows.slice(0, FREELY_COMBINED);
	for (let mask = 1; mask < 2 ** latest.length; mask++) yield latest.filter((_, index) => mask & (1 << index));
	for (let count = FREELY_COMBINED + 1; count <= rows.length; count++) yield rows.slice(0, count);
}
