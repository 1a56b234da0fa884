/** What the ledger records about a response, and how Pi's usage becomes that. */
import type { Usage } from "@earendil-works/pi-ai";
import { CODEX_BASE_URL, CODEX_PROVIDER, type CodexLogin } from "../common/codex-login.ts";

export type Kind = "turn" | "compaction" | "keepalive" | "other";

/** What many responses have in common. An empty string means that it is not known. */
export interface Route {
	/** SHA-256 of the account id. Sessions do not name one. */
	account: string;
	provider: string;
	model: string;
	reasoning: string;
	tier: string;
	/** What the tier multiplied the price by. */
	multiplier: number;
	kind: Kind;
	/**
	 * `live`: seen on the wire. `message`: an assistant message in a session. `entry`: another session entry, which names
	 * no response. `folded`: a live row that stands for such an entry, or an empty one where it only repeats other
	 * rows. `legacy`: from `codex-usage.json`.
	 */
	source: "live" | "message" | "entry" | "folded" | "legacy";
	priced: 0 | 1;
	/** A renamed provider or another endpoint than ChatGPT's. */
	custom: 0 | 1;
}

export const TOKENS = ["input", "output", "cacheRead", "cacheWrite"] as const;
export const AMOUNTS = ["requests", ...TOKENS, "usd", "missUsd"] as const;
/** `missUsd` is the part of `usd` that a warm cache would have saved. */
export type Amounts = Record<(typeof AMOUNTS)[number], number>;

/** `at` and `fingerprint` are its identity, which every copy in every fork shares. */
export interface Row extends Amounts {
	at: number;
	fingerprint: number;
	route: Route;
}

export interface Session {
	id: string;
	project: string;
}

export type PricedUsage = Partial<Usage> & { serviceTier?: unknown; costMultiplier?: unknown };

/** FNV-1a. It only has to tell apart the responses of one millisecond. */
export function fingerprint(id: string): number {
	let hash = 0x811c9dc5 | 0;
	for (let index = 0; index < id.length; index++) hash = Math.imul(hash ^ id.charCodeAt(index), 0x01000193);
	return hash;
}

/** Session files are not ours, so anything but a sane number counts as nothing. */
export function amount(value: unknown): number {
	return typeof value === "number" && value > 0 && value < 1e13 ? value : 0;
}

/** Milliseconds, from 2001 on: not seconds, and not a placeholder. */
export function isTime(value: unknown): value is number {
	return amount(value) > 1e12;
}

export function promptTokens(usage: PricedUsage): number {
	return amount(usage.input) + amount(usage.cacheRead) + amount(usage.cacheWrite);
}

/** Whether there is anything to record. A request that failed or was aborted reports zeros. */
export function wasBilled(usage: PricedUsage): boolean {
	return promptTokens(usage) + amount(usage.output) + amount(usage.cost?.total) > 0;
}

export function pricing(usage: PricedUsage): Pick<Route, "tier" | "multiplier" | "priced"> {
	return {
		tier: typeof usage.serviceTier === "string" ? usage.serviceTier : "",
		multiplier: amount(usage.costMultiplier) || 1,
		priced: amount(usage.cost?.total) > 0 ? 1 : 0,
	};
}

export function isCustomRoute({ provider, baseUrl }: Pick<CodexLogin, "provider" | "baseUrl">): boolean {
	return provider !== CODEX_PROVIDER || !`${baseUrl}/`.startsWith(`${CODEX_BASE_URL}/`);
}

/** `previousPrompt` is the size of the request that this one continues, or 0. */
export function toRow(at: number, id: string, route: Route, usage: PricedUsage, previousPrompt = 0): Row {
	return {
		at,
		fingerprint: fingerprint(id),
		route,
		requests: 1,
		input: amount(usage.input),
		// Reasoning tokens are part of the output already.
		output: amount(usage.output),
		cacheRead: amount(usage.cacheRead),
		cacheWrite: amount(usage.cacheWrite),
		usd: amount(usage.cost?.total),
		missUsd: missCost(usage, previousPrompt),
	};
}

/** The cache works in blocks, so a small remainder is no miss. */
const MISS_FLOOR = 1024;
/** The price of a cached token against a fresh one, for a response that read none and so does not show it. */
const USUAL_CACHE_PRICE = 0.1;

function missCost(usage: PricedUsage, previousPrompt: number): number {
	const prompt = promptTokens(usage);
	const read = amount(usage.cacheRead);
	const missed = Math.min(previousPrompt, prompt) - read;
	if (missed <= MISS_FLOOR) return 0;
	const paid = (amount(usage.cost?.input) + amount(usage.cost?.cacheWrite)) / (prompt - read);
	const cached = read > 0 ? amount(usage.cost?.cacheRead) / read : paid * USUAL_CACHE_PRICE;
	return missed * Math.max(0, paid - cached);
}

export function noAmounts(): Amounts {
	return { requests: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, usd: 0, missUsd: 0 };
}

export const sameTokens = (a: Amounts, b: Amounts) => TOKENS.every((name) => a[name] === b[name]);

export function addAmounts<Sum extends Amounts>(sum: Sum, more: Amounts): Sum {
	sum.requests += more.requests;
	sum.input += more.input;
	sum.output += more.output;
	sum.cacheRead += more.cacheRead;
	sum.cacheWrite += more.cacheWrite;
	sum.usd += more.usd;
	sum.missUsd += more.missUsd;
	return sum;
}
