/** Cuts a session file into lines, a piece of the file at a time. */
import { readSync } from "node:fs";
import { type Entry, parseEntry, type Visitor, visitLine } from "./entries.ts";

interface Piece {
	/** Where its complete lines end. */
	offset: number;
	last: boolean;
	/** What follows them at the end of the file, if that is a whole entry too. */
	unterminated?: Entry;
}

/** Small enough to stay in the processor's cache between the read and the two searches. */
const CHUNK = 256 * 1024;
/** A long file is handed on in pieces of this size, so that memory, progress and Pi's event loop do not wait for its end. */
const PIECE = 8 * 1024 * 1024;
const LONGEST_LINE = 512 * 1024 * 1024;
const [NEWLINE, SPACE, COLON] = [10, 32, 58];
const USAGE = Buffer.from('usage"');

export function lineReader() {
	const chunk = Buffer.allocUnsafe(CHUNK);

	/** Visits the complete lines of one piece from `offset` on. Returns undefined when the visitor has ended that. */
	return function read(fd: number, offset: number, visitor: Visitor): Piece | undefined {
		const limit = offset + PIECE;
		let buffer = chunk;
		for (let held = 0; ; ) {
			const count = readSync(fd, buffer, held, Math.min(CHUNK, buffer.length - held), offset + held);
			const bytes = buffer.subarray(0, held + count);
			if (count === 0) {
				return { offset, last: true, unterminated: held ? parseEntry(new TextDecoder().decode(bytes)) : undefined };
			}
			const start = visitLines(visitor, bytes, held);
			if (start === undefined) return undefined;
			offset += start;
			if (offset >= limit) return { offset, last: false };
			held = bytes.length - start;
			if (held === LONGEST_LINE) throw new Error("A line is longer than 512 MB.");
			// Pages of the larger buffer take up memory only once they are written to.
			if (held === buffer.length) buffer = Buffer.allocUnsafe(Math.min(held * 16, LONGEST_LINE));
			if (start > 0 || buffer.buffer !== bytes.buffer) bytes.copy(buffer, 0, start);
		}
	};
}

/** Returns where the unfinished line begins. No line ends before `from`. */
function visitLines(visitor: Visitor, bytes: Buffer, from: number): number | undefined {
	const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
	let start = 0;
	let usageAt = 0;
	for (let end = bytes.indexOf(NEWLINE, from); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
		if (start === 0 || (usageAt >= 0 && usageAt < start)) usageAt = nextUsageKey(bytes, start);
		if (!visitLine(visitor, bytes, view, start, end, usageAt < end ? usageAt : -1)) return undefined;
		start = end + 1;
	}
	return start;
}

/** A line without one has no usage. Text never holds one, since quotes inside JSON strings are escaped. */
function nextUsageKey(bytes: Buffer, from: number): number {
	for (let at = bytes.indexOf(USAGE, from); at >= 0; at = bytes.indexOf(USAGE, at + 1)) {
		const next = bytes[at + USAGE.length] as number;
		if (next === COLON || next <= SPACE) return at;
	}
	return -1;
}
