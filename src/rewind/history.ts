/** What a session has done to files, in the order of time, and which part of it each command takes back. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { UserError } from "../common/errors.ts";
import { plural } from "../common/text.ts";
import { isRecord } from "../common/values.ts";
import { namerFor } from "../patch/describe.ts";
import { PATCH_ENTRY } from "../patch/entry.ts";
import { MAX_KEPT_BYTES, MAX_KEPT_DAYS } from "../patch/record-folder.ts";
import { makesOrRemovesFolder, pathsOf, type Step } from "../patch/steps.ts";
import type { Workspace } from "../patch/targets.ts";
import { commitUndo, previewUndo, type Undone } from "../patch/undo.ts";
import type { Conflict, StepToUndo } from "../patch/undo-plan.ts";
import { repliesWithCutOffCalls } from "./cut-off-calls.ts";
import { REWIND_ENTRY, type RewindEvent } from "./entries.ts";
import { withFoldersAbove } from "./folders.ts";
import type { RewindRecords } from "./records.ts";

/** A session entry that refers to a record. */
interface Item {
	kind: "patch" | "calls" | "between" | "undo" | "redo";
	id: string;
	run?: string;
	/** Its index among the session's entries. Files do not follow the tree's branches, so only time counts. */
	position: number;
}

/** Records to show or take back together. */
export interface Selection {
	steps: StepToUndo[];
	/** The files of each record, by its id. */
	records: Map<string, string[]>;
	/** The files of each record of what changed between calls. Those changes are not taken back. */
	kept: Map<string, string[]>;
	/** The same files, named for the user. */
	keptFiles: string[];
	/** What is not covered, as sentences for the user. */
	notes: string[];
	/** Whether it is meant to include what commands did, so that the limits of snapshots apply. */
	coversCommands: boolean;
}

const CUT_OFF_NOTE = "A call has not returned, or Pi was killed during it, so what it changed is not covered.";
const RETENTION = `keeps ${MAX_KEPT_DAYS} days and ${MAX_KEPT_BYTES / 2 ** 20} MiB`;

export class History {
	readonly #items: Item[] = [];
	readonly #notes: { text: string; run?: string; position: number }[] = [];
	/** For each patch, the paths that a record of calls covers in its place. */
	readonly #superseded = new Map<string, Set<string>>();
	/** The runs that may have removed content which no record holds. */
	readonly #runsWithLoss = new Set<string | undefined>();
	/** The position of the last such loss. Any record before it may have made the copy that is left. */
	readonly #lastLoss: number;
	readonly #cwd: string;
	readonly #workspace: Workspace;
	readonly #records: RewindRecords;
	readonly #steps = new Map<string, Step[] | undefined>();

	constructor(entries: SessionEntry[], cwd: string, workspace: Workspace, records: RewindRecords) {
		this.#cwd = cwd;
		this.#workspace = workspace;
		this.#records = records;
		const seen = new Set<string>();
		const cutOff = repliesWithCutOffCalls(entries);
		this.#lastLoss = cutOff.at(-1) ?? -1;
		for (const [position, entry] of entries.entries()) {
			const event = eventOf(entry);
			// Tree storage repeats the latest entry of each type on a new branch. Only the first one counts.
			if (!event || seen.has(JSON.stringify(event))) continue;
			seen.add(JSON.stringify(event));
			if (event.kind === "note") this.#notes.push({ ...event, position });
			else if (event.kind === "unrecorded-loss") {
				this.#runsWithLoss.add(event.run);
				this.#lastLoss = Math.max(this.#lastLoss, position);
			} else if (event.kind === "superseded")
				for (const id of event.patches) this.#superseded.set(id, new Set(event.paths));
			else this.#items.push({ ...event, position });
		}
		for (const position of cutOff) this.#notes.push({ text: CUT_OFF_NOTE, position });
	}

	lastPatch(): Selection | undefined {
		return this.#lastUndoable(
			this.#ofKind("patch").map((item) => [item]),
			{ isSingle: true },
		);
	}

	lastUndo(): Selection | undefined {
		return this.#lastUndoable(
			this.#ofKind("undo").map((item) => [item]),
			{ isSingle: true },
		);
	}

	/** The last run that has something left to undo. */
	lastRun(includeBetween: boolean): Selection | undefined {
		return this.#lastUndoable(this.#runs(), { includeBetween });
	}

	/** The changes of a run that have not been undone. Without an id, it takes the last run that has any. */
	inEffectFromRun(run?: string): Selection | undefined {
		for (const items of this.#runs().reverse()) {
			const selection = run === undefined || items[0]?.run === run ? this.#select(this.#notUndone(items)) : undefined;
			if (selection && selection.records.size + selection.kept.size > 0) return selection;
		}
		return undefined;
	}

	inEffectFromSession(): Selection {
		return this.#select(this.#notUndone(this.#ofKind("patch", "calls", "between")));
	}

	/** All that the session's records are known to leave out. */
	allNotes(): string[] {
		return [...new Set(this.#notes.map(({ text }) => text))];
	}

	/**
	 * All that happened to files from an index among the entries on, undos included. Reversing it restores that moment.
	 */
	since(position: number): Selection {
		const later = this.#items.filter((item) => item.position >= position);
		return this.#select(later, { ignoreMarks: true });
	}

	/** Takes a selection back, and marks its records as undone. Only the `accepted` conflicts may be left out. */
	async reverse({ steps, records, kept }: Selection, accepted: Conflict[]): Promise<Undone> {
		const undone = await commitUndo(steps, this.#cwd, this.#workspace, { accepted, keepIn: this.#records.reversals });
		for (const [id, paths] of records)
			this.#records.addMark(id, { by: undone.id, untouched: paths.filter((path) => undone.untouched.has(path)) });
		for (const [id, untouched] of kept) this.#records.addMark(id, { by: undone.id, untouched });
		return undone;
	}

	#ofKind(...kinds: Item["kind"][]): Item[] {
		return this.#items.filter(({ kind }) => kinds.includes(kind));
	}

	#runs(): Item[][] {
		return [...Map.groupBy(this.#ofKind("patch", "calls", "between"), ({ run }) => run).values()];
	}

	#notUndone(items: Item[]): Item[] {
		return items.filter(({ id }) => !this.#records.markOf(id));
	}

	/** Undefined if the record is gone. */
	#stepsOf({ kind, id }: Item): Step[] | undefined {
		if (!this.#steps.has(id))
			this.#steps.set(id, kind === "patch" ? this.#workspace.journal.done.readSteps(id) : this.#records.readSteps(id));
		return this.#steps.get(id);
	}

	/**
	 * The last group with a record that is not undone. A group that was undone in part counts too, once the rest can be taken
	 * back cleanly: after a conflict has been resolved, or after `git stash pop` has brought its changes back.
	 */
	#lastUndoable(groups: Item[][], options: { includeBetween?: boolean; isSingle?: boolean }): Selection | undefined {
		for (const items of groups.reverse()) {
			const notUndone = this.#notUndone(items).filter((item) => this.#stepsOf(item)?.length !== 0);
			if (notUndone.length > 0 && notUndone.every((item) => !this.#stepsOf(item))) {
				for (const { id } of notUndone) this.#records.addMark(id, { untouched: [] });
				throw new UserError(
					`That is no longer in the undo journal, which ${RETENTION}.`,
					"Nothing was changed. A record is also lost if Pi is killed just after the call.",
				);
			}
			const selection = this.#select(items, options);
			if (notUndone.length > 0) return selection;
			const { files, conflicts } = previewUndo(selection.steps, this.#cwd);
			if (files.length > 0 && conflicts.length === 0) return selection;
		}
		return undefined;
	}

	/**
	 * `isSingle` is for one patch or undo, which is taken back whole even where a record of calls covers it too.
	 * `ignoreMarks` includes the records that have been undone.
	 */
	#select(items: Item[], { includeBetween = false, isSingle = false, ignoreMarks = false } = {}): Selection {
		const [records, kept] = [new Map<string, string[]>(), new Map<string, string[]>()];
		const steps: StepToUndo[][] = [];
		let gone = 0;
		for (const item of items) {
			const mark = ignoreMarks ? undefined : this.#records.markOf(item.id);
			const stays = item.kind === "between" && !includeBetween;
			if (mark && (stays || mark.untouched.length === 0)) continue;
			const all = this.#stepsOf(item);
			if (!all && !stays) gone++;
			if (!all || all.length === 0) continue;
			const superseded = isSingle ? undefined : this.#superseded.get(item.id);
			const untouched = mark && new Set(mark.untouched.flatMap(withFoldersAbove));
			const wanted = all.filter(({ path }) => !superseded?.has(path) && (untouched?.has(path) ?? true));
			const files = wanted.filter((step) => !makesOrRemovesFolder(step)).flatMap(pathsOf);
			(stays ? kept : records).set(item.id, [...new Set(files)]);
			if (!stays) steps.push(this.#withHints(item, wanted));
		}
		const notes = isSingle ? [] : this.#notesFrom(items[0]);
		if (gone > 0)
			notes.push(`The undo journal ${RETENTION}, and no longer has ${plural(gone, "record")} of these changes.`);
		return {
			steps: steps.flat(),
			records,
			kept,
			keptFiles: [...new Set([...kept.values()].flat())].map(namerFor(this.#cwd)),
			notes,
			coversCommands: !isSingle,
		};
	}

	/** Records do not hold everything: what was written may be the user's, and what a command moved may be ignored. */
	#withHints({ kind, run, position }: Item, steps: Step[]): StepToUndo[] {
		if (kind === "undo" || kind === "redo") return steps;
		const mayBeOnlyCopy = this.#runsWithLoss.has(run) || position < this.#lastLoss;
		return steps.map((step) => ({ ...step, mayBeOnlyCopy, mayBeGone: kind !== "patch" }));
	}

	/** The notes of an item's run and of all later runs, since a later run may have left a note but no record. */
	#notesFrom(first: Item | undefined): string[] {
		if (!first) return [];
		const notes = this.#notes.filter(({ run, position }) => run === first.run || position > first.position);
		const texts = new Set(notes.map(({ text }) => text));
		// The first release recorded only patches, and used the id of a run's first patch as the id of the run.
		if (this.#items.some(({ id }) => id === first.run))
			texts.add("Only patches were recorded for this run, not commands.");
		return [...texts];
	}
}

/** Session files can be edited, so an entry counts only if it has the expected shape. */
function eventOf(entry: SessionEntry): RewindEvent | Omit<Item, "position"> | undefined {
	if (entry.type !== "custom" || !isRecord(entry.data) || entry.data.protocol !== 1) return undefined;
	const { data, customType } = entry;
	const event = customType === PATCH_ENTRY ? { ...data, kind: "patch" } : customType === REWIND_ENTRY ? data : {};
	const { kind, id, text, run, patches, paths } = event as Record<string, unknown>;
	const isWellFormed =
		kind === "superseded"
			? Array.isArray(patches) && Array.isArray(paths)
			: typeof (kind === "note" ? text : kind === "unrecorded-loss" ? run : id) === "string";
	return isWellFormed ? (event as RewindEvent) : undefined;
}
