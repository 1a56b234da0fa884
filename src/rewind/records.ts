/** The folders in which rewind keeps its records, and which records have been undone. */
import { join } from "node:path";
import { RecordFolder } from "../patch/record-folder.ts";
import type { Step } from "../patch/steps.ts";

const VERSION = 1;
const MAX_RECORDS = 10_000;
/**
 * There is a mark for each undone record, of rewind's or of the patch journal's, and it must not go before that does.
 */
const MAX_MARKS = 3 * MAX_RECORDS;

/** One undo of a record. */
export interface UndoMark {
	/** The undo's own record. The mark holds only until that is undone in turn, which is what a redo does. */
	by?: string;
	/** The record's files that this undo did not take back. They can be undone later. */
	untouched: string[];
}

export class RewindRecords {
	/** What changed during and between calls. Its size limit is apart from the patch journal's. */
	readonly changes: RecordFolder;
	/** What undos and redos did. It has a limit of its own, so that later runs cannot push out what an undo took away. */
	readonly reversals: RecordFolder;
	/** Marks are stored beside the records and not in a session, so that forked sessions see them too. */
	readonly #marks: RecordFolder;

	constructor(undoFolder: string) {
		this.changes = new RecordFolder(join(undoFolder, "rewind", "changes"), MAX_RECORDS);
		this.reversals = new RecordFolder(join(undoFolder, "rewind", "reversals"), MAX_RECORDS);
		this.#marks = new RecordFolder(join(undoFolder, "rewind", "undone"), MAX_MARKS);
	}

	/** Undefined if the record is gone. */
	readSteps(id: string): Step[] | undefined {
		return this.changes.readSteps(id) ?? this.reversals.readSteps(id);
	}

	/** The undo that is in force for a record. Undefined if the record is not undone. */
	markOf(id: string): UndoMark | undefined {
		return this.#allMarks(id).findLast(({ by }) => !by || !this.markOf(by));
	}

	addMark(id: string, mark: UndoMark): void {
		this.#marks.write(id, JSON.stringify({ version: VERSION, marks: [...this.#allMarks(id), mark] }));
	}

	prune(): void {
		for (const folder of [this.changes, this.reversals, this.#marks]) folder.prune();
	}

	#allMarks(id: string): UndoMark[] {
		try {
			const { version, marks } = JSON.parse(this.#marks.read(id)?.toString() ?? "{}");
			return version === VERSION ? marks : [];
		} catch {
			// A mark that was cut off by a crash. Undoing the record again finds its files already as before.
			return [];
		}
	}
}
