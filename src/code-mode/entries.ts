/** What Code Mode stores in a session. */
import type { CellEnd, StoreChange } from "./protocol.ts";

export const INVENTORY_MESSAGE = "pi-codex-tool-inventory";
export const STATUS_MESSAGE = "pi-codex-notebook-status";
export const STORE_ENTRY = "pi-codex-cell-store";

/** A digest of each tool's description by name, or null for a tool that was removed. */
export type Digests = Record<string, string | null>;

/** The details of an inventory or status message. They record what the model was told, so that it is not told twice. */
export interface AnnouncementDetails {
	protocol: 1;
	digests?: Digests;
	/** The session whose Notebook state was described, from which a fork starts. */
	notebookSession?: string;
	/** The yielded cells that were named. */
	cells?: string[];
}

export interface StoreEntry {
	protocol: 1;
	changes: StoreChange[];
	/** The entry that these changes build on. Tree storage may have moved it to another branch. */
	previous?: string;
}

/** A tool call of a cell, cut down to what is drawn. */
export interface NestedCall {
	name: string;
	input?: unknown;
	state: "running" | "done" | "failed";
	/** When a call that still runs began, in epoch milliseconds. */
	startedAt?: number;
	text?: string;
	details?: unknown;
}

/** The details of an `exec` or `wait` result. */
export interface CellDetails {
	cellId: number;
	status: CellEnd["status"] | "running";
	calls: NestedCall[];
	/** Only in the last progress update, which is never stored: `calls` with the output that the result leaves out. */
	unstoredCalls?: NestedCall[];
	/** How many calls came before those in `calls`. */
	earlierCalls?: number;
	/** The cell runs in the Notebook kernel, with full rights. */
	inKernel?: boolean;
	/** For `wait`: the start of the cell's source. */
	source?: string;
	/** While `wait` runs: how long it may take. */
	longestWaitSeconds?: number;
	/** Once the call has returned: how long it took. */
	seconds?: number;
	layout?: ResultLayout;
}

type Span = [start: number, end: number];

/** Where the parts that a person reads lie in a result's text. The rest of the text is meant for the model. */
export interface ResultLayout {
	/** Of the whole text. Any other length means that a hook has rewritten it. */
	length: number;
	output: Span;
	error: Span;
	notes: Span;
}
