/** Turns a session file, or what was appended to it since the last time, into ledger rows. */
import { closeSync, openSync, readSync } from "node:fs";
import { basename } from "node:path";
import { CODEX_PROVIDER } from "../common/codex-login.ts";
import { errorMessage } from "../common/errors.ts";
import { isRecord } from "../common/values.ts";
import { CODEX_API } from "../profiles/resolve.ts";
import { type Entry, lineReader } from "./lines.ts";
import {
	amount,
	fingerprint,
	type Kind,
	type PricedUsage,
	pricing,
	promptTokens,
	type Route,
	type Row,
	type Session,
	toRow,
	wasBilled,
} from "./rows.ts";

/** What an entry inherits from its ancestors. */
interface Lineage {
	provider: string;
	model: string;
	codex: boolean;
	reasoning: string;
	/** The size of the last request, which the next should find in the cache. */
	prompt: number;
}

/** Where a scan stopped, with all that is needed to go on from there. */
export interface Cursor {
	offset: number;
	/** Of the bytes just before `offset`, to notice a file that was rewritten. */
	check: number;
	session: Session;
	/** When it was forked, and from which file. Older entries in it are copies. */
	fork?: { at: number; parent: string };
	leaf: string;
	lineage: Lineage;
	damaged: number;
}

export interface Job {
	path: string;
	size: number;
	/** Changes when the file does. */
	stamp: string;
	cursor?: Cursor;
}

export type Scan = { job: Job } & ({ rows: Row[]; cursor: Cursor } | { error: string });

/** Jobs that several threads take turns from. */
export interface Queue {
	jobs: Job[];
	/** The index of the next job, in shared memory. */
	next: Int32Array;
	codexProviders: string[];
}

const ROOT: Lineage = { provider: "", model: "", codex: false, reasoning: "", prompt: 0 };
const CHECKED_BYTES = 256;
const text = (value: unknown) => (typeof value === "string" ? value : "");

export function* takeJobs({ jobs, next, codexProviders }: Queue): Generator<Scan> {
	const scan = createScanner(codexProviders);
	for (let job = jobs[Atomics.add(next, 0, 1)]; job; job = jobs[Atomics.add(next, 0, 1)]) yield scan(job);
}

/** `codexProviders` names the renamed providers, for entries that give a provider but no API. */
function createScanner(codexProviders: readonly string[]): (job: Job) => Scan {
	const read = lineReader();

	function scanFrom(fd: number, start: Cursor) {
		const tree = new Tree(start, codexProviders);
		const end = read(fd, start.offset, (entry) => tree.visit(entry));
		if (!end) return undefined;
		const cursor = { ...tree.cursor, offset: end.offset, check: checksum(fd, end.offset) };
		// It counts now, and is read again once its line is finished.
		if (end.unterminated && !tree.visit(end.unterminated)) return undefined;
		return { rows: tree.rows, cursor };
	}

	return (job) => {
		const session = { id: basename(job.path, ".jsonl"), project: "" };
		const top = { offset: 0, check: 0, session, leaf: "", lineage: ROOT, damaged: 0 };
		try {
			const resumable = job.cursor && !wasRewritten(job) ? job.cursor : undefined;
			const found = withFile(job.path, (fd) => (resumable && scanFrom(fd, resumable)) ?? scanFrom(fd, top));
			return { job, rows: [], cursor: top, ...found };
		} catch (error) {
			return { job, error: errorMessage(error) };
		}
	};
}

/** Whether a file that was scanned before has changed other than by growing. */
export function wasRewritten({ path, size, cursor }: Job): boolean {
	return !!cursor && (size === cursor.offset || withFile(path, (fd) => checksum(fd, cursor.offset)) !== cursor.check);
}

function withFile<T>(path: string, work: (fd: number) => T): T {
	const fd = openSync(path, "r");
	try {
		return work(fd);
	} finally {
		closeSync(fd);
	}
}

function checksum(fd: number, end: number): number {
	const bytes = Buffer.allocUnsafe(Math.min(end, CHECKED_BYTES));
	return fingerprint(bytes.toString("latin1", 0, readSync(fd, bytes, 0, bytes.length, end - bytes.length)));
}

class Tree {
	readonly rows: Row[] = [];
	readonly cursor: Cursor;
	readonly #codexProviders: Set<string>;
	readonly #lineages = new Map<unknown, Lineage>();
	/** Visited entries that are not in `#lineages` yet. Most files never branch, and so never need the map. */
	readonly #trail: [id: string, lineage: Lineage][] = [];
	#route: Route | undefined;

	constructor(start: Cursor, codexProviders: readonly string[]) {
		this.cursor = { ...start };
		this.#codexProviders = new Set([CODEX_PROVIDER, ...codexProviders]);
		this.#trail.push([start.leaf, start.lineage]);
	}

	/** False when the entry hangs on one from before the cursor, so that the scan has to start over. */
	visit(entry: Entry | undefined): boolean {
		const { cursor } = this;
		if (!entry) cursor.damaged++;
		else if (entry.type === "session") {
			cursor.session = { id: text(entry.id) || cursor.session.id, project: text(entry.cwd) };
			const parent = basename(text(entry.parentSession));
			if (parent) cursor.fork = { at: Date.parse(text(entry.timestamp)) || 0, parent };
		} else {
			const parent = this.#lineageOf(entry.parentId);
			if (!parent && cursor.offset > 0) return false;
			// A missing parent was most likely the damaged line before this one.
			cursor.lineage = this.#follow(entry, parent ?? cursor.lineage);
			cursor.leaf = text(entry.id);
			this.#trail.push([cursor.leaf, cursor.lineage]);
		}
		return true;
	}

	#lineageOf(id: unknown): Lineage | undefined {
		if (!id) return this.cursor.leaf ? ROOT : this.cursor.lineage;
		if (id === this.cursor.leaf) return this.cursor.lineage;
		for (const [known, lineage] of this.#trail.splice(0)) this.#lineages.set(known, lineage);
		return this.#lineages.get(id);
	}

	/** Records the entry's usage, and returns what its children inherit. */
	#follow(entry: Entry, parent: Lineage): Lineage {
		switch (entry.type) {
			case "message":
				return isRecord(entry.message) ? this.#followMessage(entry, entry.message, parent) : parent;
			case "model_change":
				return this.#withModel(parent, entry.provider, entry.modelId);
			case "thinking_level_change":
				return { ...parent, reasoning: text(entry.thinkingLevel) };
			case "usage": {
				const kind = text(entry.kind);
				const known = /warm|keep.?alive/i.test(kind)
					? "keepalive"
					: /compact|checkpoint/i.test(kind)
						? "compaction"
						: "other";
				this.#record(entry, entry, known, this.#withModel(parent, entry.provider, entry.model));
				return parent;
			}
			case "compaction":
				this.#record(entry, entry, "compaction", parent);
				return { ...parent, prompt: 0 };
			case "branch_summary":
				// The model of the branch that was left wrote the summary.
				this.#record(entry, entry, "other", (entry.fromId ? this.#lineageOf(entry.fromId) : undefined) ?? parent);
				return { ...parent, prompt: 0 };
			default:
				return parent;
		}
	}

	#followMessage(entry: Entry, message: Entry, parent: Lineage): Lineage {
		if (message.role !== "assistant") {
			this.#record(entry, message, "other", parent);
			return parent;
		}
		const provider = text(message.provider);
		const codex = message.api ? message.api === CODEX_API : this.#codexProviders.has(provider);
		if (codex && provider !== parent.provider) this.#codexProviders.add(provider);
		const reasoning = text(message.thinkingLevel) || parent.reasoning;
		const lineage = { provider, model: text(message.model), codex, reasoning, prompt: parent.prompt };
		this.#record(entry, message, "turn", lineage);
		lineage.prompt = (isRecord(message.usage) && promptTokens(message.usage)) || parent.prompt;
		return lineage;
	}

	#withModel(parent: Lineage, provider: unknown, model: unknown): Lineage {
		const codex = (provider === parent.provider && parent.codex) || this.#codexProviders.has(text(provider));
		return { ...parent, provider: text(provider), model: text(model), codex };
	}

	#record(entry: Entry, bearer: Entry, kind: Kind, lineage: Lineage): void {
		const { usage } = bearer;
		if (!lineage.codex || !isRecord(usage) || !wasBilled(usage)) return;
		const turn = kind === "turn";
		const at = Math.floor(turn && isTime(bearer.timestamp) ? bearer.timestamp : Date.parse(text(entry.timestamp)));
		if (!isTime(at)) return void this.cursor.damaged++;
		const id = (turn && text(bearer.responseId)) || text(entry.id);
		this.rows.push(toRow(at, id, this.#routeOf(lineage, kind, usage), usage, turn ? lineage.prompt : 0));
	}

	/** Neighbours share one object, which the ledger then looks up once. */
	#routeOf({ provider, model, reasoning }: Lineage, kind: Kind, usage: PricedUsage): Route {
		const { tier, multiplier, priced } = pricing(usage);
		const last = this.#route;
		const sameModel = last?.provider === provider && last.model === model && last.reasoning === reasoning;
		if (
			sameModel &&
			last.kind === kind &&
			last.tier === tier &&
			last.multiplier === multiplier &&
			last.priced === priced
		)
			return last;
		const source = kind === "turn" ? "message" : "entry";
		const custom = provider === CODEX_PROVIDER ? 0 : 1;
		this.#route = { account: "", provider, model, reasoning, tier, multiplier, kind, source, priced, custom };
		return this.#route;
	}
}

/** Milliseconds, from 2001 on: not seconds, and not a placeholder. */
function isTime(value: unknown): value is number {
	return amount(value) > 1e12;
}
