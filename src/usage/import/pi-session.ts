/** Reads one of Pi's session files: follows its tree of entries, and makes a row of each that the Codex backend billed. */
import { basename } from "node:path";
import { CODEX_API, CODEX_PROVIDER } from "../../common/codex-login.ts";
import { isRecord } from "../../common/values.ts";
import { onlyPolls } from "../polling.ts";
import {
	amount,
	isReadable,
	isTime,
	type Kind,
	type PricedUsage,
	pricing,
	promptTokens,
	type Route,
	type Row,
	toRow,
	wasBilled,
} from "../rows.ts";
import { SESSION_FILE_ENDING } from "./file-content.ts";
import { type Lineage, Lineages } from "./lineages.ts";
import { type EntryKey, type EntryVisitor, scanLines, toEntryId, toEntryKey } from "./pi-scanner.ts";
import { type Cursor, type Fields, type Position, type SessionReader, textOf } from "./reader.ts";
import type { SubagentReport } from "./subagents.ts";

interface PiCursor extends Cursor {
	/** The id of the last entry that was read, and what that entry hands down. */
	leaf: string;
	lineage: Lineage;
}

const ROOT: Lineage = { provider: "", model: "", codex: false, reasoning: "", prompt: 0 };

export class PiSessionReader implements SessionReader, EntryVisitor {
	readonly rows: Row[] = [];
	readonly subagentReports: SubagentReport[] = [];
	readonly #startsAtTop: boolean;
	readonly #codexProviders: Set<string>;
	readonly #lineages = new Lineages();
	#header: Pick<Cursor, "session" | "parent">;
	#leaf: EntryKey;
	#lineage: Lineage;
	#damaged: number;
	#route: Route | undefined;
	#lastTurnAt: number | undefined;

	/** `codexProviders` are the renamed providers, for entries that give a provider but no API. */
	constructor(path: string, cursor: Cursor | undefined, codexProviders: readonly string[]) {
		const start = cursor as PiCursor | undefined;
		this.#startsAtTop = !start?.offset;
		this.#codexProviders = new Set([CODEX_PROVIDER, ...codexProviders]);
		this.#header = {
			session: start?.session ?? { id: basename(path).replace(SESSION_FILE_ENDING, ""), project: "" },
			parent: start?.parent,
		};
		this.#leaf = toEntryKey(start?.leaf ?? "");
		this.#lineage = start?.lineage ?? ROOT;
		this.#damaged = start?.damaged ?? 0;
		if (start?.leaf) this.#lineages.set(this.#leaf, start.lineage);
	}

	readLines(bytes: Buffer): boolean {
		return scanLines(this, bytes);
	}

	cursorAt(position: Position): PiCursor {
		return {
			...position,
			...this.#header,
			leaf: toEntryId(this.#leaf),
			lineage: this.#lineage,
			damaged: this.#damaged,
		};
	}

	/** False when the entry's parent lies before the cursor, so that the file has to be read from its top. */
	visitEntry(entry: Fields | undefined): boolean {
		if (!entry) this.#damaged++;
		else if (entry.type === "session") {
			const session = { id: textOf(entry.id) || this.#header.session.id, project: textOf(entry.cwd) };
			this.#header = { session, parent: basename(textOf(entry.parentSession)) };
		} else {
			const parent = this.#parent(toEntryKey(textOf(entry.parentId)));
			if (!parent) return false;
			this.#advance(toEntryKey(textOf(entry.id)), this.#follow(entry, parent));
		}
		return true;
	}

	visitMessage(id: EntryKey, parentId: EntryKey, reply: Fields | undefined): boolean {
		const parent = this.#parent(parentId);
		if (!parent) return false;
		this.#advance(id, reply ? this.#followReply(reply, reply, parent) : parent);
		return true;
	}

	#parent(id: EntryKey): Lineage | undefined {
		// In a file that is read from its top, a missing parent was most likely the damaged line before this one.
		return this.#lineageOf(id) ?? (this.#startsAtTop ? this.#lineage : undefined);
	}

	#lineageOf(id: EntryKey): Lineage | undefined {
		if (id === this.#leaf) return this.#lineage;
		return id === "" ? ROOT : this.#lineages.get(id);
	}

	#advance(id: EntryKey, lineage: Lineage): void {
		this.#leaf = id;
		this.#lineage = lineage;
		this.#lineages.set(id, lineage);
	}

	/** Records the entry's usage, and returns what its children inherit. */
	#follow(entry: Fields, parent: Lineage): Lineage {
		switch (entry.type) {
			case "message":
				return isRecord(entry.message) ? this.#followMessage(entry, entry.message, parent) : parent;
			case "model_change":
				return this.#withModel(parent, entry.provider, entry.modelId);
			case "thinking_level_change":
				return { ...parent, reasoning: textOf(entry.thinkingLevel) };
			case "usage":
				this.#record(entry, entry, kindOf(textOf(entry.kind)), this.#withModel(parent, entry.provider, entry.model));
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
					(entry.fromId ? this.#lineageOf(toEntryKey(textOf(entry.fromId))) : undefined) ?? parent,
				);
				return { ...parent, prompt: 0 };
			default:
				return parent;
		}
	}

	#followMessage(entry: Fields, message: Fields, parent: Lineage): Lineage {
		if (message.role === "assistant") return this.#followReply(entry, message, parent);
		this.#record(entry, message, "other", parent);
		return parent;
	}

	#followReply(entry: Fields, message: Fields, parent: Lineage): Lineage {
		const provider = textOf(message.provider);
		const codex = message.api ? message.api === CODEX_API : this.#codexProviders.has(provider);
		if (codex && provider !== parent.provider) this.#codexProviders.add(provider);
		const reasoning = textOf(message.thinkingLevel) || parent.reasoning;
		const lineage = { provider, model: textOf(message.model), codex, reasoning, prompt: parent.prompt };
		this.#record(entry, message, "turn", lineage);
		lineage.prompt = (isRecord(message.usage) && promptTokens(message.usage)) || parent.prompt;
		return lineage;
	}

	#withModel(parent: Lineage, provider: unknown, model: unknown): Lineage {
		const codex = (provider === parent.provider && parent.codex) || this.#codexProviders.has(textOf(provider));
		return { ...parent, provider: textOf(provider), model: textOf(model), codex };
	}

	/** `holder` is what has the `usage` field: the entry itself, or its message. */
	#record(entry: Fields, holder: Fields, kind: Kind, lineage: Lineage): void {
		const { usage } = holder;
		if (!lineage.codex || usage == null) return;
		if (!isReadable(usage)) this.#damaged++;
		if (!isRecord(usage) || !wasBilled(usage)) return;
		const isTurn = kind === "turn";
		const started = isTurn ? amount(holder.timestamp) : 0;
		const at = Math.floor(isTime(started) ? started : Date.parse(textOf(entry.timestamp)));
		if (!isTime(at)) return void this.#damaged++;
		const id = (isTurn && textOf(holder.responseId)) || textOf(entry.id);
		// The backend may have answered with another model than was asked for.
		const answered = holder.responseModel ? { ...lineage, model: textOf(holder.responseModel) } : lineage;
		const row = toRow(at, id, this.#routeOf(answered, kind, usage), usage, isTurn ? lineage.prompt : 0);
		row.onlyPolled = isTurn && onlyPolls(holder.content);
		this.rows.push(row);
		if (isTurn) this.#lastTurnAt = at;
		else if (entry.type === "message" && this.#lastTurnAt) this.subagentReports.push([at, this.#lastTurnAt]);
		else if (kind === "other" && entry.type !== "branch_summary") this.subagentReports.push([at]);
	}

	/** Neighbouring rows share one object, which the ledger then looks up once. */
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

/** The kind of a `usage` entry is free text, which each extension words in its own way. */
function kindOf(name: string): Kind {
	if (/warm|keep.?alive/i.test(name)) return "keepalive";
	return /compact|checkpoint/i.test(name) ? "compaction" : "other";
}
