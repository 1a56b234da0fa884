/** Adds up ledger sums into the figures that reports show. */
import type { Sum } from "./ledger.ts";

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
	const totals = { usd: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, requests: 0, unpriced: 0 };
	for (const sum of sums) {
		totals.usd += sum.usd;
		totals.input += sum.input;
		totals.output += sum.output;
		totals.cacheRead += sum.cacheRead;
		totals.cacheWrite += sum.cacheWrite;
		totals.requests += sum.requests;
		if (!sum.route.priced) totals.unpriced += sum.requests;
	}
	return { ...totals, usd: tidy(totals.usd) };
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
