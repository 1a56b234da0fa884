/** Adds up ledger sums into the figures that reports show. */
import type { Sum } from "./ledger.ts";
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
}

/** Takes off what adding floating-point numbers put on. */
const tidy = (usd: number) => Math.round(usd * 1e10) / 1e10;

export function totalsOf(sums: readonly Sum[]): Totals {
	const { usd, input, output, cacheRead, cacheWrite, requests } = sums.reduce(addAmounts, noAmounts());
	const unpriced = sums.reduce((count, sum) => count + (sum.route.priced ? 0 : sum.requests), 0);
	return { usd: tidy(usd), input, output, cacheRead, cacheWrite, requests, unpriced };
}

export function costsOf(sums: readonly Sum[]): Costs {
	const part = (usdOf: (sum: Sum) => number) => tidy(sums.reduce((usd, sum) => usd + usdOf(sum), 0));
	return {
		cacheMisses: part((sum) => sum.missUsd),
		fastMode: part(({ usd, route }) => Math.max(0, usd - usd / route.multiplier)),
		compaction: part(({ usd, route }) => (route.kind === "compaction" ? usd : 0)),
		keepalive: part(({ usd, route }) => (route.kind === "keepalive" ? usd : 0)),
	};
}

export const UNKNOWN = "unknown";

/** Dearest first. */
export function totalsBy(sums: readonly Sum[], keyOf: (sum: Sum) => string): (Totals & { key: string })[] {
	return [...Map.groupBy(sums, (sum) => keyOf(sum) || UNKNOWN)]
		.map(([key, group]) => ({ key, ...totalsOf(group) }))
		.sort((a, b) => b.usd - a.usd || (a.key < b.key ? -1 : 1));
}
