/** Follows a session's tree of entries, and makes a ledger row of each one that was billed on a Codex route. */

import { basename } from "node:path";
import { CODEX_API, CODEX_PROVIDER } from "../common/codex-login.ts";
import { isRecord } from "../common/values.ts";
import type { Entry, Visitor } from "./entries.ts";
import { idOf, type Key, keyOf, type Lineage, Lineages } from "./lineages.ts";
import {
	isTime,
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
import type { Claim } from "./subagents.ts";

/** Where a scan stopped, with all that is needed to go on from there. */
export interface Cursor {
	offset: number;
	/** Of the bytes just before `offset`, to notice a file that was rewritten. */
	check: number;
	session: Session;
	/** The name of the file that it was forked from. */
	parent?: string;
	leaf: string;
	lineage: Lineage;
	damaged: number;
}

const ROOT: Lineage = { provider: "", model: "", codex: false, reasoning: "", prompt: 0 };
const text = (value: unknown) => (typeof value === "string" ? value : "");

export function topOf(path: string): Cursor {
	const session = { id: basename(path, ".jsonl"), project: "" };
	return { offset: 0, check: 0, session, leaf: "", lineage: ROOT, damaged: 0 };
}

export class Tree implements Visitor {
	readonly rows: Row[] = [];
	readonly claims: Claim[] = [];
	readonly #start: Cursor;
	readonly #codexProviders: Set<string>;
	readonly #lineages = new Lineages();
	#header: Pick<Cursor, "session" | "parent">;
	#leaf: Key;
	#lineage: Lineage;
	#damaged: number;
	#route: Route | undefined;
	#lastTurnAt: number | undefined;

	constructor(start: Cursor, codexProviders: readonly string[]) {
		this.#start = start;
		this.#codexProviders = new Set([CODEX_PROVIDER, ...codexProviders]);
		this.#header = { session: start.session, parent: start.parent };
		this.#leaf = keyOf(start.leaf);
		this.#lineage = start.lineage;
		this.#damaged = start.damaged;
		if (start.leaf) this.#lineages.set(this.#leaf, start.lineage);
	}

	cursorAt(offset: number, check: number): Cursor {
		return { offset, check, ...this.#header, leaf: idOf(this.#leaf), lineage: this.#lineage, damaged: this.#damaged };
	}

	/** False when the entry hangs on one from before the cursor, so that the scan has to start over. */
	visit(entry: Entry | undefined): boolean {
		if (!entry) this.#damaged++;
		else if (entry.type === "session") {
			const session = { id: text(entry.id) || this.#header.session.id, project: text(entry.cwd) };
			this.#header = { session, parent: basename(text(entry.parentSession)) };
		} else {
			const parent = this.#parent(keyOf(text(entry.parentId)));
			if (!parent) return false;
			this.#advance(keyOf(text(entry.id)), this.#follow(entry, parent));
		}
		return true;
	}

	visitMessage(id: Key, parentId: Key, reply: Entry | undefined): boolean {
		const parent = this.#parent(parentId);
		if (!parent) return false;
		this.#advance(id, reply ? this.#followReply(reply, reply, parent) : parent);
		return true;
	}

	#parent(id: Key): Lineage | undefined {
		// A missing parent was most likely the damaged line before this one.
		return this.#lineageOf(id) ?? (this.#start.offset > 0 ? undefined : this.#lineage);
	}

	#lineageOf(id: Key): Lineage | undefined {
		if (id === this.#leaf) return this.#lineage;
		return id === "" ? ROOT : this.#lineages.get(id);
	}

	#advance(id: Key, lineage: Lineage): void {
		this.#leaf = id;
		this.#lineage = lineage;
		this.#lineages.set(id, lineage);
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
			case "usage":
				this.#record(entry, entry, kindOf(text(entry.kind)), this.#withModel(parent, entry.provider, entry.model));
				return parent;
			case "compaction":
				this.#record(entry, entry, "compaction", parent);
				return { ...parent, prompt: 0 };
			case "branch_summary":
				// The model of the branch that was left wrote the summary.
				this.#record(
					entry,
					entry,
					"other",
					(entry.fromId ? this.#lineageOf(keyOf(text(entry.fromId))) : undefined) ?? parent,
				);
				return { ...parent, prompt: 0 };
			default:
				return parent;
		}
	}

	#followMessage(entry: Entry, message: Entry, parent: Lineage): Lineage {
		if (message.role === "assistant") return this.#followReply(entry, message, parent);
		this.#record(entry, message, "other", parent);
		return parent;
	}

	#followReply(entry: Entry, message: Entry, parent: Lineage): Lineage {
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
		if (!isTime(at)) return void this.#damaged++;
		const id = (turn && text(bearer.responseId)) || text(entry.id);
		this.rows.push(toRow(at, id, this.#routeOf(lineage, kind, usage), usage, turn ? lineage.prompt : 0));
		if (turn) this.#lastTurnAt = at;
		else if (entry.type === "message" && this.#lastTurnAt) this.claims.push([at, this.#lastTurnAt]);
		else if (kind === "other" && entry.type !== "branch_summary") this.claims.push([at]);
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

/** Each extension names the kinds of its own `usage` entries. */
function kindOf(name: string): Kind {
	if (/warm|keep.?alive/i.test(name)) return "keepalive";
	return /compact|checkpoint/i.test(name) ? "compaction" : "other";
}
