/**
 * The rule for a refused request: if the request that Pi alone would send succeeds, ours does too. Each thing that we
 * add to Pi's request is an "extra". After a refusal the request goes again with one extra fewer, until it is accepted
 * or none is left. This sequence is the "ladder". The error's wording only decides which extra goes first.
 */
import type { Failure } from "./failure.ts";
import type { RequestBody } from "./types.ts";

/** In the order in which they are given up. `namedBy` matches an error that blames the extra. */
const EXTRAS = {
	delta: { label: "requests that send only new input", namedBy: /previous[_ ]response/i },
	socket: { label: "the WebSocket", namedBy: /websocket/i },
	lite: { label: "Responses Lite", namedBy: /\blite\b|reasoning\.context/i },
	tier: { label: "fast mode", namedBy: /service[_ ]tier/i },
	tools: { label: "tool search and hosted tools", namedBy: /tool_search/ },
	strict: { label: "the tools' strict field", namedBy: /\bstrict\b/ },
	metadata: { label: "Codex metadata and verbosity", namedBy: /client_metadata|x-codex-/i },
};

/** Fields that a request can do without. One is given up only when the error names it. */
const OPTIONAL_FIELDS = [
	"max_output_tokens",
	"parallel_tool_calls",
	"prompt_cache_key",
	"prompt_cache_options",
	"prompt_cache_retention",
	"temperature",
	"top_p",
	"include",
	"text.verbosity",
	"reasoning.summary",
] as const;

type OptionalField = (typeof OPTIONAL_FIELDS)[number];
/** Native compaction is a request of its own, so its caller gives it up, by writing a summary instead. */
export type Extra = keyof typeof EXTRAS | OptionalField | "compaction";

/** If no error has named the cause by this step, the step gives up all extras that are left. */
const LAST_STEP = 5;
const FIRST_PAUSE_MS = 10 * 60_000;
const LONGEST_PAUSE_MS = 2 * 3_600_000;

/** What one model has refused in this session: how often in a row, and until when the extra is left out. */
export type RefusalRecord = Map<Extra, { times: number; until: number }>;

/** Returns the function that gives each model its own record. */
export function createRefusalRecords(): (model: { provider: string; id: string }) => RefusalRecord {
	const records = new Map<string, RefusalRecord>();
	return ({ provider, id }) => {
		const record = records.get(`${provider}/${id}`) ?? new Map();
		records.set(`${provider}/${id}`, record);
		return record;
	};
}

export function describeExtra(extra: Extra): string {
	if (extra === "compaction") return "native compaction";
	return extra in EXTRAS ? EXTRAS[extra as keyof typeof EXTRAS].label : `the field ${extra}`;
}

/** Leaves an extra out for a while, twice as long as the last time. False when it stays in use for now. */
export function pauseExtra(record: RefusalRecord, extra: Extra): boolean {
	const times = (record.get(extra)?.times ?? 0) + 1;
	// Any server loses a continuation now and then, so only a second loss in a row counts.
	const counted = extra === "delta" ? times - 1 : times;
	const pause = counted && Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (counted - 1));
	record.set(extra, { times, until: Date.now() + pause });
	return pause > 0;
}

export function pausedExtras(record: RefusalRecord): Extra[] {
	return [...record].filter(([, { until }]) => until > Date.now()).map(([extra]) => extra);
}

/** One request's way down the ladder. */
export class RefusalLadder {
	readonly #record: RefusalRecord;
	readonly #givenUp: Set<Extra>;
	/** The extras in the attempt that is being built or sent. */
	readonly #used = new Set<Extra>();
	/** The extras that an error has named. */
	readonly #blamed = new Set<Extra>();
	/** What the latest step gave up, when the error named nothing. */
	#lastGuess: Extra[] = [];
	#steps = 0;

	constructor(record: RefusalRecord) {
		this.#record = record;
		this.#givenUp = new Set(pausedExtras(record));
	}

	hasGivenUp(extra: Extra): boolean {
		return this.#givenUp.has(extra);
	}

	/** Call this where an extra would be added. False means that it must stay out. */
	mayUse(extra: Extra): boolean {
		if (!this.#givenUp.has(extra)) this.#used.add(extra);
		return this.#used.has(extra);
	}

	/** The client decides on socket and delta only as it sends, and may change its mind with each retry. */
	noteDelivery(sent: { socket: boolean; delta: boolean }): void {
		for (const extra of ["socket", "delta"] as const) this.#used[sent[extra] ? "add" : "delete"](extra);
	}

	/** The server had forgotten the response that a delta continued, and the client has sent the request in full. */
	noteLostContinuation(): void {
		if (this.#used.has("delta")) this.#blamed.add("delta");
	}

	withoutRefusedFields(body: RequestBody): RequestBody {
		return OPTIONAL_FIELDS.filter((field) => this.#givenUp.has(field)).reduce(withoutField, body);
	}

	/** Gives up one more extra of the refused `body`. False when the failure is final. */
	stepDown(failure: Failure, body: RequestBody): boolean {
		if (!mayBeAboutAnExtra(failure)) return false;
		const said = `${failure.error?.param ?? ""} ${failure.message}`;
		const inUse = (Object.keys(EXTRAS) as (keyof typeof EXTRAS)[]).filter((extra) => this.#used.has(extra));
		const named =
			OPTIONAL_FIELDS.find((field) => hasField(body, field) && namesField(failure, field)) ??
			inUse.find((extra) => EXTRAS[extra].namedBy.test(said));
		if (named ? this.#givenUp.has(named) : inUse.length === 0) return false;
		this.#steps++;
		this.#lastGuess = named ? [] : inUse.slice(0, this.#steps < LAST_STEP ? 1 : undefined);
		if (named) this.#blamed.add(named);
		for (const extra of [...this.#lastGuess, ...(named ? [named] : [])]) this.#givenUp.add(extra);
		this.#used.clear();
		return true;
	}

	/**
	 * The request was accepted. Records the extras that are to blame, and returns those that will now be left out for a
	 * while. Extras that were given up in the same step form one group, as it is not known which of them was refused.
	 * Those that were given up in earlier steps without being named come back with the next request.
	 */
	accepted(): Extra[][] {
		for (const extra of this.#used) this.#record.delete(extra);
		const guessed = this.#lastGuess.filter((extra) => !this.#blamed.has(extra));
		return [...[...this.#blamed].map((extra) => [extra]), guessed]
			.map((group) => group.filter((extra) => pauseExtra(this.#record, extra)))
			.filter((group) => group.length > 0);
	}
}

/** False for policy, login, quota, size and the network, which a plainer request cannot change. */
function mayBeAboutAnExtra({ kind, code, status, message }: Failure): boolean {
	// The caller must replace what is at fault here: a compaction's trigger, or a checkpoint in the history.
	if (code === "invalid_encrypted_content" || message.includes("compaction_trigger")) return false;
	// An error inside a stream has no status, so one that we do not know may be a refusal too.
	return kind === "request" || (kind === "server" && status === undefined && code !== "server_error");
}

function namesField({ error, message }: Failure, field: OptionalField): boolean {
	if (String(error?.param).replace(/\[\d+\]$/, "") === field) return true;
	// A name that is also a plain word counts only in quotes or after a colon.
	return /[_.]/.test(field) ? message.includes(field) : new RegExp(`(['"\`]|: )${field}\\b`).test(message);
}

function hasField(body: RequestBody, field: OptionalField): boolean {
	const [outer = "", inner] = field.split(".");
	return (inner ? Object(body[outer])[inner] : body[outer]) !== undefined;
}

function withoutField(body: RequestBody, field: OptionalField): RequestBody {
	const [outer = "", inner] = field.split(".");
	if (!hasField(body, field)) return body;
	return { ...body, [outer]: inner ? { ...Object(body[outer]), [inner]: undefined } : undefined };
}
