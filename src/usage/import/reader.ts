/** What the import expects of the code that understands one app's session files. */
import { isRecord } from "../../common/values.ts";
import type { Row, Session } from "../rows.ts";
import type { SubagentReport } from "./subagents.ts";

/**
 * Raise it when readers learn to take more from a file. Files that were read by another version, which may be an older
 * pi-codex that runs at the same time, are then read again.
 */
export const READER_VERSION = 2;

/** Where the reading of a file stopped. Each reader adds what it needs to go on from there. Stored as JSON. */
export interface Cursor {
	readerVersion: number;
	offset: number;
	/** A checksum of the bytes just before `offset`, to notice a file that was rewritten. */
	check: number;
	session: Session;
	/** The name of the file that this one was forked from. */
	parent?: string;
	/** How many lines could not be understood. */
	damaged: number;
}

export type Position = Pick<Cursor, "readerVersion" | "offset" | "check">;

export interface SessionReader {
	/** What was found so far. The caller takes these out as it goes. */
	readonly rows: Row[];
	readonly subagentReports: SubagentReport[];
	/** Reads whole lines, each ending in a line feed. False means that the file must be read again from its top. */
	readLines(bytes: Buffer): boolean;
	cursorAt(position: Position): Cursor;
}

export const NEWLINE = 10;

/** A JSON object as it was found: any field may be missing or of another type. */
export type Fields = Record<string, unknown>;

export function parseObject(text: string): Fields | undefined {
	try {
		const value: unknown = JSON.parse(text);
		return isRecord(value) ? value : undefined;
	} catch {
		return undefined;
	}
}

export const recordOf = (value: unknown): Fields => (isRecord(value) ? value : {});
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

const decoder = new TextDecoder();

/** The text of a line, without a byte order mark. */
export const lineText = (bytes: Buffer, start: number, end: number) => decoder.decode(bytes.subarray(start, end));
