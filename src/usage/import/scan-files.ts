/** Turns session files, or what was appended to them since the last time, into ledger rows. It runs on any thread. */
import { closeSync, openSync, readSync } from "node:fs";
import { errorMessage } from "../../common/errors.ts";
import { fingerprint, type Row } from "../rows.ts";
import type { Prices } from "./codex-prices.ts";
import { CodexSessionReader } from "./codex-session.ts";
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
	function* scanFrom({ path, stamp }: SessionFile, fd: number, start?: Cursor): Generator<ScannedPiece, boolean> {
		const reader = createReader(format, path, start);
		for (let from = start?.offset ?? 0; ; ) {
			const piece = readPiece(fd, from, (lines) => reader.readLines(lines));
			if (!piece) return false;
			const { offset, last, unterminated } = piece;
			const cursor = reader.cursorAt({ readerVersion: READER_VERSION, offset, check: checksum(fd, offset) });
			// It comes after the cursor: it counts now if it is whole, and is read again once it has its line end.
			if (unterminated && !reader.readLines(unterminated)) return false;
			const found = { rows: reader.rows.splice(0), subagentReports: reader.subagentReports.splice(0) };
			yield { path, stamp, bytes: offset - from, ...found, cursor, last };
			if (last) return true;
			from = offset;
		}
	}

	for (let file = files[Atomics.add(next, 0, 1)]; file; file = files[Atomics.add(next, 0, 1)]) {
		let fd: number | undefined;
		try {
			fd = openSync(file.path, "r");
			const resumed = file.cursor && hasOnlyGrown(file) && (yield* scanFrom(file, fd, file.cursor));
			if (!resumed) yield* scanFrom(file, fd);
		} catch (error) {
			yield { path: file.path, error: errorMessage(error) };
		} finally {
			if (fd !== undefined) closeSync(fd);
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
	const fd = openSync(path, "r");
	try {
		return size > cursor.offset && checksum(fd, cursor.offset) === cursor.check;
	} finally {
		closeSync(fd);
	}
}

function checksum(fd: number, end: number): number {
	return fingerprint(readBytesAsText(fd, Math.max(0, end - CHECKED_BYTES), Math.min(end, CHECKED_BYTES)));
}

export function readBytesAsText(fd: number, position: number, length: number): string {
	const bytes = Buffer.allocUnsafe(length);
	return bytes.toString("latin1", 0, readSync(fd, bytes, 0, length, position));
}
