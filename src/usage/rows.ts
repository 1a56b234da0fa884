/** What the ledger records about a response, and how Pi's usage becomes that. */
import type { Usage } from "@earendil-works/pi-ai";
import { CODEX_BASE_URL, CODEX_PROVIDER, type CodexLogin } from "../common/codex-login.ts";
import { isRecord } from "../common/values.ts";

export type Kind = "turn" | "compaction" | "keepalive" | "other";

/** The account of usage in Codex CLI that no ChatGPT plan paid for, such as with an API key. */
export const NO_PLAN = "no-plan";

/** How a response was requested and recorded. Many responses share one. An empty string stands for "not known". */
export interface Route {
	/** SHA-256 of the account id, or `NO_PLAN`. Pi's session files name none. */
	account: string;
	provider: string;
	model: string;
	reasoning: string;
	tier: string;
	/** What the tier multiplied the price by. */
	multiplier: number;
	kind: Kind;
	/**
	 * Where the row comes from.
	 * - `live`: recorded by the extension as the response finished.
	 * - `message`: a response in a session file.
	 * - `entry`: another entry with usage in a Pi session, which names no response.
	 * - `folded`: a live row that has replaced such an entry, or an empty row in place of an entry that repeats others.
	 * - `legacy`: an amount from `codex-usage.json`.
	 */
	source: "live" | "message" | "entry" | "folded" | "legacy";
	priced: 0 | 1;
	/** A renamed provider or another endpoint than ChatGPT's. */
	custom: 0 | 1;
}

export const TOKENS = ["input", "output", "cacheRead", "cacheWrite"] as const;
export type Tokens = Record<(typeof TOKENS)[number], number>;
/** Dollars: for each kind of token in the prompt, and in all. */
export type Cost = Record<"input" | "cacheRead" | "cacheWrite" | "total", number>;
export const AMOUNTS = ["requests", ...TOKENS, "usd", "missUsd"] as const;
/** `missUsd` is the part of `usd` that a warm cache would have saved. */
export type Amounts = Record<(typeof AMOUNTS)[number], number>;

/** One response. `at` and `fingerprint` are its identity, which every copy in every fork shares. */
export interface Row extends Amounts {
	at: number;
	fingerprint: number;
	route: Route;
	/** The reply did nothing but poll a shell session or a cell. */
	onlyPolled?: boolean;
}

export interface Session {
	id: string;
	project: string;
}

export type PricedUsage = Partial<Usage> & { serviceTier?: unknown; costMultiplier?: unknown };

/** A 32-bit hash (FNV-1a) of a response's id. It only has to tell apart the responses of one millisecond. */
export function fingerprint(id: string): number {
	let hash = 0x811c9dc5 | 0;
	for (let index = 0; index < id.length; index++) hash = Math.imul(hash ^ id.charCodeAt(index), 0x01000193);
	return hash;
}

/** NaN for anything that is no plausible count or price. Text is accepted, because some tools save numbers so. */
function parseAmount(value: unknown): number {
	const number = typeof value === "string" && value.trim() ? Number(value) : value;
	return typeof number === "number" && number >= 0 && number < 1e13 ? number : Number.NaN;
}

/** A count or a price from a file, or zero if it is missing or cannot be read. */
export function amount(value: unknown): number {
	return parseAmount(value) || 0;
}

/** False for a value that is there but cannot be read as a count or a price. */
export const isAmount = (value: unknown) => value == null || !Number.isNaN(parseAmount(value));

/** Whether every amount in one of Pi's `usage` objects can be read. */
export function isReadable(usage: unknown): boolean {
	if (!isRecord(usage)) return false;
	const { input, output, cacheRead, cacheWrite, cost } = usage;
	const hasCost = cost == null || (isRecord(cost) && isAmount(cost.total));
	return hasCost && isAmount(input) && isAmount(output) && isAmount(cacheRead) && isAmount(cacheWrite);
}

/** Whether it is a time in milliseconds from 2001 on: not seconds, and not a placeholder. */
export function isTime(value: unknown): value is number {
	return typeof value === "number" && amount(value) > 1e12;
}

export const promptSize = ({ input, cacheRead, cacheWrite }: Tokens) => input + cacheRead + cacheWrite;

/** The size of the prompt in one of Pi's `usage` objects, whose fields may be missing or unreadable. */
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

/** The row for one of Pi's `usage` objects. See `rowOf`. */
export function toRow(at: number, id: string, route: Route, usage: PricedUsage, previousPrompt = 0): Row {
	const tokens = {
		input: amount(usage.input),
		// Reasoning tokens are part of the output already.
		output: amount(usage.output),
		cacheRead: amount(usage.cacheRead),
		cacheWrite: amount(usage.cacheWrite),
	};
	const cost = {
		input: amount(usage.cost?.input),
		cacheRead: amount(usage.cost?.cacheRead),
		cacheWrite: amount(usage.cost?.cacheWrite),
		total: amount(usage.cost?.total),
	};
	return rowOf(at, id, route, tokens, cost, previousPrompt);
}

/** `previousPrompt` is the size of the request that this one continues, or 0. */
export function rowOf(at: number, id: string, route: Route, tokens: Tokens, cost: Cost, previousPrompt: number): Row {
	return {
		at,
		fingerprint: fingerprint(id),
		route,
		onlyPolled: false,
		requests: 1,
		input: tokens.input,
		output: tokens.output,
		cacheRead: tokens.cacheRead,
		cacheWrite: tokens.cacheWrite,
		usd: cost.total,
		missUsd: missCost(tokens, cost, previousPrompt),
	};
}

/** The cache works in blocks, so a small remainder is no miss. */
const MISS_FLOOR = 1024;
/** The price of a cached token against a fresh one, for a response that read none and so does not show it. */
const USUAL_CACHE_PRICE = 0.1;

/** What the tokens that the previous request had sent, but that the cache did not supply, cost beyond their cached price. */
function missCost(tokens: Tokens, cost: Cost, previousPrompt: number): number {
	const prompt = promptSize(tokens);
	const read = tokens.cacheRead;
	const missed = Math.min(previousPrompt, prompt) - read;
	if (missed <= MISS_FLOOR) return 0;
	const paid = (cost.input + cost.cacheWrite) / (prompt - read);
	const cached = read > 0 ? cost.cacheRead / read : paid * USUAL_CACHE_PRICE;
	return missed * Math.max(0, paid - cached);
}

export function noAmounts(): Amounts {
	return { requests: 0, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, usd: 0, missUsd: 0 };
}

export const sameTokens = (a: Tokens, b: Tokens) =>
	a.input === b.input && a.output === b.output && a.cacheRead === b.cacheRead && a.cacheWrite === b.cacheWrite;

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
