/**
 * A tool result or a `usage` entry may report what subagents spent in sessions of their own. Where the ledger holds
 * those responses too, the report would count them again.
 */

import type { Ledger, StoredRow } from "../ledger.ts";
import { addAmounts, noAmounts, sameTokens } from "../rows.ts";
import { LONGEST_ENTRY_DELAY, rowsAddingUpTo } from "./merge-live-rows.ts";

/** An entry that may repeat subagents' usage: when it was written, and when its tool call began, if that is known. */
export type SubagentReport = [at: number, since?: number];

/** The key in the ledger's `state` table for the reports that have not been checked yet. */
const UNCHECKED = "uncheckedClaims";

/** Reports are checked only when the import has ended, since a subagent's file comes after its parent's. */
export function rememberSubagentReports(ledger: Ledger, reports: SubagentReport[]): void {
	if (reports.length > 0) ledger.set(UNCHECKED, reports.concat(ledger.get<SubagentReport[]>(UNCHECKED) ?? []));
}

export async function dropRepeatedSubagentReports(ledger: Ledger): Promise<void> {
	if (!ledger.get(UNCHECKED)) return;
	await ledger.write(() => {
		for (const [at, since = at - LONGEST_ENTRY_DELAY] of ledger.get<SubagentReport[]>(UNCHECKED) ?? []) {
			const rows = ledger.rows(since, at + 1).reverse();
			const responses = rows.filter(({ route }) => route.source !== "entry" || route.kind !== "other");
			for (const entry of rows.filter((row) => row.at === at && !responses.includes(row))) {
				const others = responses.filter(({ session }) => session !== entry.session);
				const original = findReportedResponse(entry, others);
				if (!original) continue;
				// An empty row keeps the entry's identity, so that its copies in forks are not added later.
				const route = { ...original.route, source: "folded" } as const;
				ledger.remove(entry);
				ledger.add(ledger.session(original.session), [{ ...entry, ...noAmounts(), route }]);
			}
		}
		ledger.set(UNCHECKED, null);
	});
}

/** One of the responses that add up to the entry: a single one, a session's last few, or all of several sessions. */
function findReportedResponse(entry: StoredRow, newestFirst: StoredRow[]): StoredRow | undefined {
	const sums = new Map<number, StoredRow>();
	for (const row of newestFirst) {
		const sum = addAmounts({ ...row }, sums.get(row.session) ?? noAmounts());
		if (sameTokens(row, entry) || sameTokens(sum, entry)) return row;
		sums.set(row.session, sum);
	}
	return rowsAddingUpTo(entry, [...sums.values()])[0];
}
