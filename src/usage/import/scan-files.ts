/** Turns session files, or what was appended to them since the last time, into ledger rows. It runs on any thread. */
import { errorMessage } from "../../common/errors.ts";
import { fingerprint, type Row } from "../rows.ts";
import type { Prices } from "./codex-prices.ts";
import { CodexSessionReader } from "./codex-session.ts";
import { type FileContent, isCompressed, openContent, readAsText, withContent } from "./file-content.ts";
import { createPieceReader } from "./lines.ts";
import { PiSessionReader } from "./pi-session.ts";
import { type Cursor, READER_VERSION, type SessionReader } from "./reader.ts";
import type { SubagentReport } from "./subagents.ts";

export interface SessionFile {
	path: string;
	size: number;
	/** Changes when the file does. */
	stamp: string;
	/** Where its last reading stopped. */
	cursor?: Cursor;
}

/** What one piece of a file held. */
interface ScannedPiece extends Pick<SessionFile, "path" | "stamp"> {
	bytes: number;
	rows: Row[];
	subagentReports: SubagentReport[];
	cursor: Cursor;
	/** Whether it is the file's last piece. */
	last: boolean;
}

export type ScanResult = ScannedPiece | { path: string; error: string };

/** Whose files they are, and what their reader has to know. It is plain data, so that it can go to another thread. */
export type FileFormat = { app: "pi"; codexProviders: string[] } | { app: "codex"; prices: Prices };

/** Files that several threads take in turn. */
export interface FileQueue {
	files: SessionFile[];
	/** The index of the next file, in shared memory. */
	next: Int32Array;
	format: FileFormat;
}

const CHECKED_BYTES = 256;

/** Takes files from the queue until it is empty. */
export function* scanFiles({ files, next, format }: FileQueue): Generator<ScanResult> {
	const readPiece = createPieceReader();

	/** Returns false when the file has to be read from its top instead of from `start`. */
	function* scanFrom(
		{ path, stamp }: SessionFile,
		content: FileContent,
		start?: Cursor,
	): Generator<ScannedPiece, boolean> {
		const reader = createReader(format, path, start);
		for (let from = start?.offset ?? 0; ; ) {
			const piece = readPiece(content, from, (lines) => reader.readLines(lines));
			if (!piece) return false;
			const { offset, last, unterminated } = piece;
			const cursor = reader.cursorAt({ readerVersion: READER_VERSION, offset, check: checksum(content, offset) });
			// A last line without a line end counts now if it is whole. It lies after the cursor, so it is read again later.
			if (unterminated && !reader.readLines(unterminated)) return false;
			const found = { rows: reader.rows.splice(0), subagentReports: reader.subagentReports.splice(0) };
			yield { path, stamp, bytes: offset - from, ...found, cursor, last };
			if (last) return true;
			from = offset;
		}
	}

	for (let file = files[Atomics.add(next, 0, 1)]; file; file = files[Atomics.add(next, 0, 1)]) {
		let content: FileContent | undefined;
		try {
			content = openContent(file.path);
			const resumed = file.cursor && hasOnlyGrown(file) && (yield* scanFrom(file, content, file.cursor));
			if (!resumed) yield* scanFrom(file, content);
		} catch (error) {
			yield { path: file.path, error: errorMessage(error) };
		} finally {
			content?.close();
		}
	}
}

function createReader(format: FileFormat, path: string, start: Cursor | undefined): SessionReader {
	return format.app === "pi"
		? new PiSessionReader(path, start, format.codexProviders)
		: new CodexSessionReader(path, start, format.prices);
}

/** Whether a changed file still holds what was read of it before. */
export function hasOnlyGrown({ path, size, cursor }: SessionFile): boolean {
	if (!cursor) return true;
	if (isCompressed(path) || size <= cursor.offset) return false;
	return withContent(path, (content) => checksum(content, cursor.offset) === cursor.check);
}

function checksum(content: FileContent, end: number): number {
	return fingerprint(readAsText(content, Math.max(0, end - CHECKED_BYTES), Math.min(end, CHECKED_BYTES)));
}
