/** Adds up ledger sums into the figures that reports show. */

import { planMultiplier } from "../profiles/fast.ts";
import type { Sum } from "./ledger.ts";
import { RESERVE_MODEL } from "./names.ts";
import { addAmounts, noAmounts } from "./rows.ts";

export interface Totals {
	usd: number;
	/** Without cached tokens. */
	input: number;
	output: number;
	cacheRead: number;
	cacheWrite: number;
	requests: number;
	/** Requests whose price is not known, and so is missing from `usd`. */
	unpriced: number;
}

/** Parts of `usd` that a user can do something about. They overlap: a fast request can also miss the cache. */
export interface Costs {
	cacheMisses: number;
	fastMode: number;
	compaction: number;
	keepalive: number;
	/** Requests whose reply only polled a shell session or a cell. */
	polling: number;
}

/** Rounds away the error that adding floating-point numbers leaves. */
const roundUsd = (usd: number) => Math.round(usd * 1e10) / 1e10;

export function totalsOf(sums: readonly Sum[]): Totals {
	const { usd, input, output, cacheRead, cacheWrite, requests } = sums.reduce(addAmounts, noAmounts());
	const unpriced = sums.reduce((count, sum) => count + (sum.route.priced ? 0 : sum.requests), 0);
	return { usd: roundUsd(usd), input, output, cacheRead, cacheWrite, requests, unpriced };
}

export function costsOf(sums: readonly Sum[], pollSums: readonly Sum[]): Costs {
	const part = (usdOf: (sum: Sum) => number) => roundUsd(sums.reduce((usd, sum) => usd + usdOf(sum), 0));
	return {
		cacheMisses: part((sum) => sum.missUsd),
		fastMode: part(({ usd, route }) => Math.max(0, usd - usd / route.multiplier)),
		compaction: part(({ usd, route }) => (route.kind === "compaction" ? usd : 0)),
		keepalive: part(({ usd, route }) => (route.kind === "keepalive" ? usd : 0)),
		polling: totalsOf(pollSums).usd,
	};
}

/**
 * How much of a plan's allowance the sums used, in dollars at the standard tier's price. Fast mode takes more of the
 * allowance than it costs on the API, and Luna Reserve has an allowance of its own.
 */
export function allowanceUse(sums: readonly Sum[]): { total: number; fastMode: number } {
	const use = { total: 0, fastMode: 0 };
	for (const { usd, route } of sums) {
		if (route.model === RESERVE_MODEL) continue;
		const standard = usd / route.multiplier;
		const used = route.multiplier > 1 ? standard * planMultiplier(route.model, route.multiplier) : usd;
		use.total += used;
		use.fastMode += Math.max(0, used - standard);
	}
	return use;
}

export const UNKNOWN = "unknown";

/** Dearest first. */
export function totalsBy(sums: readonly Sum[], keyOf: (sum: Sum) => string): (Totals & { key: string })[] {
	return [...Map.groupBy(sums, (sum) => keyOf(sum) || UNKNOWN)]
		.map(([key, group]) => ({ key, ...totalsOf(group) }))
		.sort((a, b) => b.usd - a.usd || (a.key < b.key ? -1 : 1));
}
