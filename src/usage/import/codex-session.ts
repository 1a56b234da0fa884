/**
 * Reads one of Codex CLI's session files, and makes a row of each response in it.
 *
 * Current releases write a `token_usage_record` for each response, compactions included. Older ones have only
 * `token_count` events with running totals, which they repeat whenever the rate limits change. Current releases write
 * those too, and one file can hold both kinds when a newer release has resumed it.
 */
import { basename } from "node:path";
import { accountHash } from "../../common/codex-login.ts";
import { isRecord } from "../../common/values.ts";
import { bundledSpec } from "../../profiles/bundled.ts";
import { isPoll } from "../polling.ts";
import {
	amount,
	isAmount,
	isTime,
	NO_PLAN,
	promptTokens,
	type Route,
	type Row,
	sameTokens,
	type Tokens,
	toRow,
	wasBilled,
} from "../rows.ts";
import { type Prices, priceOf, withCost } from "./codex-prices.ts";
import { CALL_TYPES, type LineVisitor, scanCodexLines, TEXT_TYPES } from "./codex-scanner.ts";
import { SESSION_FILE_ENDING } from "./file-content.ts";
import {
	type Cursor,
	type Fields,
	type Position,
	parseObject,
	recordOf,
	type SessionReader,
	textOf,
} from "./reader.ts";

/** What earlier lines say about the next response. */
interface ThreadState {
	hasHeader: boolean;
	account: string;
	provider: string;
	model: string;
	reasoning: string;
	tier: string;
	/** While a fork's copy of its parent's history is being read: the time of the last line that was looked at. */
	copyingAt?: number;
	/** Whether the copied turns have ids that hold their time. */
	hasTurnTimes?: boolean;
	/** The last running totals. Unknown after a `token_usage_record`, whose `token_count` is skipped, and in a new fork. */
	totals?: Tokens;
	/** The last response that was counted. */
	previous?: Tokens;
	/** The size of the last request, which the next should find in the cache. */
	prompt: number;
	/** What the reply has consisted of so far. */
	reply: "nothing" | "text" | "polls" | "work";
}

interface CodexCursor extends Cursor {
	thread: ThreadState;
}

/** Without turn ids to go by, a fork's copy ends at the first pause of this length. It is written in one go. */
const COPY_PAUSE_MS = 1000;
const DEFAULT_FAST_MULTIPLIER = 2;
const NO_TOKENS: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const START: ThreadState = {
	hasHeader: false,
	account: "",
	provider: "openai",
	model: "",
	reasoning: "",
	tier: "",
	totals: NO_TOKENS,
	prompt: 0,
	reply: "nothing",
};

export class CodexSessionReader implements SessionReader, LineVisitor {
	readonly rows: Row[] = [];
	readonly subagentReports = [];
	readonly #prices: Prices;
	readonly #thread: ThreadState;
	#session: Cursor["session"];
	#damaged: number;
	#lastResponseId = "";
	#route: Route | undefined;

	constructor(path: string, start: Cursor | undefined, prices: Prices) {
		this.#prices = prices;
		this.#session = start?.session ?? { id: basename(path).replace(SESSION_FILE_ENDING, ""), project: "" };
		this.#damaged = start?.damaged ?? 0;
		this.#thread = { ...((start as CodexCursor | undefined)?.thread ?? START) };
	}

	cursorAt(position: Position): CodexCursor {
		return { ...position, session: this.#session, damaged: this.#damaged, thread: { ...this.#thread } };
	}

	readLines(bytes: Buffer): boolean {
		scanCodexLines(this, bytes);
		return true;
	}

	visitDamagedLine(): void {
		this.#damaged++;
	}

	/** While the totals are unknown and the model has written nothing new, the event repeats a counted response. */
	needsTokenCount(): boolean {
		return this.#thread.totals !== undefined || this.#thread.reply !== "nothing";
	}

	visitLine(type: string, payload: Fields, timestamp: string): void {
		const at = timestamp ? Date.parse(timestamp) : Number.NaN;
		if (type === "session_meta") this.#readHeader(payload, at);
		else if (type === "task_started" || type === "turn_context") this.#readTurnStart(payload, at);
		else if (type === "thread_settings_applied") this.#readSettings(recordOf(payload.thread_settings));
		else if (type === "token_usage_record") this.#readUsageRecord(payload, at);
		else if (type === "token_count") this.#readTokenCount(recordOf(payload.info), at);
		else if (type === "compacted") this.#readCompaction(payload);
		else this.#noteOutput(type, payload);
	}

	#readTurnStart({ turn_id, model, effort }: Fields, at: number): void {
		const thread = this.#thread;
		this.#endCopyAt(at, turn_id);
		thread.reply = "nothing";
		if (!model) return;
		thread.model = textOf(model);
		// Pi calls the level `none` "off", and both apps share the rows of `--by reasoning`.
		thread.reasoning = effort === "none" ? "off" : textOf(effort);
	}

	#readSettings({ service_tier: tier }: Fields): void {
		this.#thread.tier = tier === "fast" ? "priority" : textOf(tier) || "default";
	}

	#readHeader(header: Fields, at: number): void {
		const thread = this.#thread;
		// A second header is the parent's, at the top of the history that a fork has copied.
		if (thread.hasHeader) {
			if (header.id !== this.#session.id) thread.copyingAt = at;
			return;
		}
		thread.hasHeader = true;
		this.#session = { id: textOf(header.id) || this.#session.id, project: textOf(header.cwd) };
		thread.provider = textOf(header.model_provider) || thread.provider;
		const accountId = textOf(header.creator_account_id);
		// Releases that record the account leave it out for an API key.
		const hasNoPlan = thread.provider !== "openai" || (header.account_scoped === true && !accountId);
		thread.account = hasNoPlan ? NO_PLAN : accountId && accountHash(accountId);
		// A fork that refers to its parent's history, and copies none, still starts from the parent's totals.
		if (header.history_base) thread.totals = undefined;
		else if (header.forked_from_id) thread.copyingAt = at;
	}

	/** Copied lines get the time of the fork, so only the time inside a turn's id tells whether the turn is the fork's own. */
	#endCopyAt(at: number, turnId: unknown): void {
		const thread = this.#thread;
		if (thread.copyingAt === undefined) return;
		const [turnBegan, forkBegan] = [timeInId(turnId), timeInId(this.#session.id)];
		const isOwn = turnBegan && forkBegan ? turnBegan >= forkBegan : at - thread.copyingAt >= COPY_PAUSE_MS;
		thread.copyingAt = isOwn ? undefined : at;
		thread.hasTurnTimes = Boolean(turnBegan && forkBegan);
	}

	#noteOutput(type: string, item: Fields): void {
		const thread = this.#thread;
		if (CALL_TYPES.includes(type)) {
			const input = item.arguments ? parseObject(textOf(item.arguments)) : item.input;
			thread.reply = thread.reply !== "work" && isPoll(item.name, input) ? "polls" : "work";
		} else if (thread.reply === "nothing" && TEXT_TYPES.includes(type)) thread.reply = "text";
	}

	#readUsageRecord(record: Fields, at: number): void {
		const thread = this.#thread;
		const isCopy = record.thread_id && thread.hasHeader ? record.thread_id !== this.#session.id : thread.copyingAt;
		const tokens = this.#tokensIn(record.usage);
		thread.totals = undefined;
		this.#lastResponseId = textOf(record.response_id);
		if (tokens) this.#count(at, this.#lastResponseId, textOf(record.model) || thread.model, tokens, Boolean(isCopy));
	}

	#readTokenCount({ total_token_usage, last_token_usage }: Fields, at: number): void {
		const thread = this.#thread;
		if (!this.needsTokenCount() || !(total_token_usage ?? last_token_usage)) return;
		const totals = total_token_usage ? this.#tokensIn(total_token_usage) : undefined;
		const last = last_token_usage ? this.#tokensIn(last_token_usage) : undefined;
		const before = thread.totals;
		const isRepeat = before ? isSame(totals, before) : isSame(last, thread.previous);
		if (isRepeat) return;
		thread.totals = totals ?? before;
		if (!thread.hasTurnTimes) this.#endCopyAt(at, undefined);
		const tokens = last ?? (totals && before && difference(totals, before));
		// The event has no response id, but a thread reaches each total only once.
		const id = `${this.#session.id} ${promptTokens(totals ?? last ?? NO_TOKENS)}`;
		if (tokens) this.#count(at, id, thread.model, tokens, thread.copyingAt !== undefined);
	}

	/** Codex writes this line right after the record of the request that made the summary. */
	#readCompaction({ compaction_response_id: responseId }: Fields): void {
		const row = this.rows.at(-1);
		if (row && responseId === this.#lastResponseId) row.route = { ...row.route, kind: "compaction" };
		this.#thread.prompt = 0;
	}

	/** Codex counts cached tokens as part of the input, and the ledger apart from it. */
	#tokensIn(usage: unknown): Tokens | undefined {
		const { input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens } = recordOf(usage);
		if (
			!isRecord(usage) ||
			![input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens].every(isAmount)
		) {
			this.#damaged++;
			return undefined;
		}
		const [cacheRead, cacheWrite] = [amount(cached_input_tokens), amount(cache_write_input_tokens)];
		const input = Math.max(0, amount(input_tokens) - cacheRead - cacheWrite);
		return { input, output: amount(output_tokens), cacheRead, cacheWrite };
	}

	#count(at: number, id: string, model: string, tokens: Tokens, isCopy: boolean): void {
		if (!wasBilled(tokens)) return;
		const thread = this.#thread;
		if (!isTime(at)) this.#damaged++;
		else if (!isCopy) {
			const route = this.#routeOf(model);
			const row = toRow(at, id, route, withCost(tokens, priceOf(this.#prices, model), route.multiplier), thread.prompt);
			row.onlyPolled = thread.reply === "polls";
			this.rows.push(row);
		}
		thread.previous = tokens;
		thread.prompt = promptTokens(tokens);
		thread.reply = "nothing";
	}

	/** Neighbouring rows share one object, which the ledger then looks up once. */
	#routeOf(model: string): Route {
		const { account, provider, reasoning, tier } = this.#thread;
		const last = this.#route;
		if (last?.model === model && last.reasoning === reasoning && last.tier === tier) return last;
		const fast = bundledSpec(`openai-codex/${model}`)?.fast || undefined;
		const multiplier = tier === "priority" ? (fast?.costMultiplier ?? DEFAULT_FAST_MULTIPLIER) : 1;
		const priced = priceOf(this.#prices, model) ? 1 : 0;
		const custom = provider === "openai" ? 0 : 1;
		this.#route = {
			account,
			provider,
			model,
			reasoning,
			tier,
			multiplier,
			kind: "turn",
			source: "message",
			priced,
			custom,
		};
		return this.#route;
	}
}

/** The milliseconds at the start of a version 7 UUID. */
function timeInId(id: unknown): number | undefined {
	const [, high, low] = /^([\da-f]{8})-([\da-f]{4})-7/.exec(textOf(id)) ?? [];
	return high ? Number.parseInt(`${high}${low}`, 16) : undefined;
}

const isSame = (a: Tokens | undefined, b: Tokens | undefined) => !!a && !!b && sameTokens(a, b);

function difference(after: Tokens, before: Tokens): Tokens {
	return {
		input: after.input - before.input,
		output: after.output - before.output,
		cacheRead: after.cacheRead - before.cacheRead,
		cacheWrite: after.cacheWrite - before.cacheWrite,
	};
}
