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
	promptSize,
	type Route,
	type Row,
	rowOf,
	sameTokens,
	type Tokens,
} from "../rows.ts";
import { costOf, type Prices, priceOf } from "./codex-prices.ts";
import {
	CALL_TYPES,
	codexTokens,
	type LineVisitor,
	scanCodexLines,
	TEXT_TYPES,
	type UsageRecord,
} from "./codex-scanner.ts";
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
	/** The last response's route, and its model's price. */
	#route: Route | undefined;
	#price: Prices[string] | undefined;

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

	visitParsedLine(line: Fields): void {
		const payload = recordOf(line.payload);
		const type = textOf(line.type === "event_msg" || line.type === "response_item" ? payload.type : line.type);
		const at = Date.parse(textOf(line.timestamp));
		if (type === "session_meta") this.#readHeader(payload, at);
		else if (type === "task_started" || type === "turn_context") this.#readTurnStart(payload, at);
		else if (type === "thread_settings_applied") this.#readSettings(recordOf(payload.thread_settings));
		else if (type === "token_usage_record") this.#readUsageRecord(payload, at);
		else if (type === "token_count") this.#readTokenCount(recordOf(payload.info), at);
		else if (type === "compacted") this.#readCompaction(payload);
		else if (CALL_TYPES.includes(type)) this.#readToolCall(payload);
		else if (TEXT_TYPES.includes(type)) this.visitText();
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

	visitText(): void {
		if (this.#thread.reply === "nothing") this.#thread.reply = "text";
	}

	#readToolCall(call: Fields): void {
		this.visitToolCall(isPoll(call.name, call.arguments ? parseObject(textOf(call.arguments)) : call.input));
	}

	visitToolCall(polls: boolean): void {
		this.#thread.reply = polls && this.#thread.reply !== "work" ? "polls" : "work";
	}

	#readUsageRecord(record: Fields, at: number): void {
		this.visitUsageRecord({
			at,
			threadId: textOf(record.thread_id),
			responseId: textOf(record.response_id),
			model: textOf(record.model),
			tokens: this.#tokensIn(record.usage),
		});
	}

	visitUsageRecord({ at, threadId, responseId, model, tokens }: UsageRecord): void {
		const thread = this.#thread;
		const isCopy = threadId && thread.hasHeader ? threadId !== this.#session.id : Boolean(thread.copyingAt);
		thread.totals = undefined;
		this.#lastResponseId = responseId;
		if (tokens) this.#count(at, responseId, model || thread.model, tokens, isCopy);
	}

	#readTokenCount({ total_token_usage, last_token_usage }: Fields, at: number): void {
		if (!this.needsTokenCount() || !(total_token_usage ?? last_token_usage)) return;
		const totals = total_token_usage ? this.#tokensIn(total_token_usage) : undefined;
		this.visitTokenCount(at, totals, last_token_usage ? this.#tokensIn(last_token_usage) : undefined);
	}

	visitTokenCount(at: number, totals: Tokens | undefined, last: Tokens | undefined): void {
		const thread = this.#thread;
		const before = thread.totals;
		const isRepeat = before ? isSame(totals, before) : isSame(last, thread.previous);
		if (isRepeat) return;
		thread.totals = totals ?? before;
		if (!thread.hasTurnTimes) this.#endCopyAt(at, undefined);
		const tokens = last ?? (totals && before && difference(totals, before));
		// The event has no response id, but a thread reaches each total only once.
		const id = `${this.#session.id} ${promptSize(totals ?? last ?? NO_TOKENS)}`;
		if (tokens) this.#count(at, id, thread.model, tokens, thread.copyingAt !== undefined);
	}

	/** Codex writes this line right after the record of the request that made the summary. */
	#readCompaction({ compaction_response_id: responseId }: Fields): void {
		const row = this.rows.at(-1);
		if (row && responseId === this.#lastResponseId) row.route = { ...row.route, kind: "compaction" };
		this.#thread.prompt = 0;
	}

	#tokensIn(usage: unknown): Tokens | undefined {
		const { input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens } = recordOf(usage);
		if (
			!isRecord(usage) ||
			![input_tokens, cached_input_tokens, cache_write_input_tokens, output_tokens].every(isAmount)
		) {
			this.#damaged++;
			return undefined;
		}
		return codexTokens(
			amount(input_tokens),
			amount(cached_input_tokens),
			amount(cache_write_input_tokens),
			amount(output_tokens),
		);
	}

	#count(at: number, id: string, model: string, tokens: Tokens, isCopy: boolean): void {
		const prompt = promptSize(tokens);
		if (prompt + tokens.output === 0) return;
		const thread = this.#thread;
		if (!isTime(at)) this.#damaged++;
		else if (!isCopy) {
			const route = this.#routeOf(model);
			const row = rowOf(at, id, route, tokens, costOf(tokens, this.#price, route.multiplier), thread.prompt);
			row.onlyPolled = thread.reply === "polls";
			this.rows.push(row);
		}
		thread.previous = tokens;
		thread.prompt = prompt;
		thread.reply = "nothing";
	}

	/** Neighbouring rows share one object, which the ledger then looks up once. */
	#routeOf(model: string): Route {
		const { account, provider, reasoning, tier } = this.#thread;
		const last = this.#route;
		if (last?.model === model && last.reasoning === reasoning && last.tier === tier) return last;
		const fast = bundledSpec(`openai-codex/${model}`)?.fast || undefined;
		const multiplier = tier === "priority" ? (fast?.costMultiplier ?? DEFAULT_FAST_MULTIPLIER) : 1;
		this.#price = priceOf(this.#prices, model);
		const priced = this.#price ? 1 : 0;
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
