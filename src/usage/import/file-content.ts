/** Reads a session file's bytes by position, also when Codex CLI has compressed the file. */
import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { errorCode } from "../../common/errors.ts";

export const SESSION_FILE_ENDING = /\.jsonl(\.zst)?$/i;
/** A compressed file is unpacked into memory as a whole. */
const LARGEST_UNPACKED = 2 ** 30;

export interface FileContent {
	/** Fills `target` with the bytes from `position` on, as far as they go, and returns how many there were. */
	read(target: Buffer, position: number): number;
	close(): void;
}

export const isCompressed = (path: string) => /\.zst$/i.test(path);

export function openContent(path: string): FileContent {
	if (isCompressed(path)) {
		const bytes = unpack(path);
		return { read: (target, position) => bytes.copy(target, 0, position), close() {} };
	}
	const fd = openSync(path, "r");
	return { read: (target, position) => readSync(fd, target, 0, target.length, position), close: () => closeSync(fd) };
}

function unpack(path: string): Buffer {
	// Loaded here, because most users have no such file and a later report takes only milliseconds.
	const { zstdDecompressSync } = process.getBuiltinModule("node:zlib");
	try {
		return zstdDecompressSync(readFileSync(path), { maxOutputLength: LARGEST_UNPACKED });
	} catch (error) {
		throw errorCode(error) === "ERR_BUFFER_TOO_LARGE" ? new Error("It unpacks to more than 1 GB.") : error;
	}
}

export function withContent<T>(path: string, work: (content: FileContent) => T): T {
	const content = openContent(path);
	try {
		return work(content);
	} finally {
		content.close();
	}
}

/** Up to `length` bytes, as one character each. */
export function readAsText(content: FileContent, position: number, length: number): string {
	const bytes = Buffer.allocUnsafe(length);
	return bytes.toString("latin1", 0, content.read(bytes, position));
}
