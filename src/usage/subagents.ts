/**
 * A tool result or a `usage` entry may report what subagents spent in sessions of their own. Where the ledger holds
 * those responses too, the report would count them again.
 */
import { LONGEST_WAIT, partsOf } from "./fold.ts";
import type { Ledger, StoredRow } from "./ledger.ts";
import { addAmounts, noAmounts, sameTokens } from "./rows.ts";

/** When such an entry was written, and when the call that led to it was, if that is known. */
export type Claim = [at: number, since?: number];

const UNCHECKED = "uncheckedClaims";

/** They wait in the ledger until the import has ended, since a subagent's file comes after its parent's. */
export function noteClaims(ledger: Ledger, claims: Claim[]): void {
	if (claims.length > 0) ledger.set(UNCHECKED, claims.concat(ledger.get<Claim[]>(UNCHECKED) ?? []));
}

export async function checkClaims(ledger: Ledger): Promise<void> {
	if (!ledger.get(UNCHECKED)) return;
	await ledger.write(() => {
		for (const [at, since = at - LONGEST_WAIT] of ledger.get<Claim[]>(UNCHECKED) ?? []) {
			const rows = ledger.rows(since, at + 1).reverse();
			const responses = rows.filter(({ route }) => route.source !== "entry" || route.kind !== "other");
			for (const entry of rows.filter((row) => row.at === at && !responses.includes(row))) {
				const others = responses.filter(({ session }) => session !== entry.session);
				const original = originalOf(entry, others);
				if (!original) continue;
				// An empty row keeps the entry's identity, and so its copies out.
				const route = { ...original.route, source: "folded" } as const;
				ledger.remove(entry);
				ledger.add(ledger.session(original.session), [{ ...entry, ...noAmounts(), route }]);
			}
		}
		ledger.set(UNCHECKED, null);
	});
}

/** One of the responses that add up to the entry: a single one, a session's last few, or all of several sessions. */
function originalOf(entry: StoredRow, newestFirst: StoredRow[]): StoredRow | undefined {
	const sums = new Map<number, StoredRow>();
	for (const row of newestFirst) {
		const sum = addAmounts({ ...row }, sums.get(row.session) ?? noAmounts());
		if (sameTokens(row, entry) || sameTokens(sum, entry)) return row;
		sums.set(row.session, sum);
	}
	return partsOf(entry, [...sums.values()])[0];
}
