/** Reads a file as runs of whole lines, without decoding them and in bounded memory. */
import type { FileContent } from "./file-content.ts";
import { NEWLINE } from "./reader.ts";

interface Piece {
	/** Where in the file its whole lines end. */
	offset: number;
	/** Whether it reached the end of the file. */
	last: boolean;
	/** The file's last line, if that has no line end yet. One is added here. */
	unterminated?: Buffer;
}

/** Small enough to stay in the processor's cache between the read and the searches. */
const CHUNK = 256 * 1024;
/** A long file is handed on in pieces of this size, so that memory, progress and Pi's event loop do not wait for its end. */
const PIECE = 8 * 1024 * 1024;
const LONGEST_LINE = 512 * 1024 * 1024;
const CARRIAGE_RETURN = 13;

/** Returns a function that reads one piece of a file. Its buffer is shared by all calls. */
export function createPieceReader() {
	const chunk = Buffer.allocUnsafe(CHUNK);

	/** Passes the lines from `offset` on to `onLines`. Returns undefined as soon as that returns false. */
	return function readPiece(
		content: FileContent,
		offset: number,
		onLines: (lines: Buffer) => boolean,
	): Piece | undefined {
		const limit = offset + PIECE;
		let buffer = chunk;
		// `carried` bytes of an unfinished line stand at the start of the buffer.
		for (let carried = 0; ; ) {
			const count = content.read(buffer.subarray(carried, carried + CHUNK), offset + carried);
			const bytes = buffer.subarray(0, carried + count);
			if (count === 0) {
				return { offset, last: true, unterminated: carried ? Buffer.concat([bytes, Buffer.of(NEWLINE)]) : undefined };
			}
			const fresh = bytes.subarray(carried);
			normalizeLineEnds(fresh);
			const lastLineEnd = fresh.lastIndexOf(NEWLINE);
			const whole = lastLineEnd < 0 ? 0 : carried + lastLineEnd + 1;
			if (whole > 0 && !onLines(bytes.subarray(0, whole))) return undefined;
			offset += whole;
			if (offset >= limit) return { offset, last: false };
			carried = bytes.length - whole;
			if (carried === LONGEST_LINE) throw new Error("A line is longer than 512 MB.");
			// Pages of the larger buffer take up memory only once they are written to.
			if (carried === buffer.length) buffer = Buffer.allocUnsafe(Math.min(carried * 16, LONGEST_LINE));
			if (whole > 0 || buffer.buffer !== bytes.buffer) bytes.copy(buffer, 0, whole);
		}
	};
}

/** JSON escapes a carriage return inside a string, so every raw one ends a line. CRLF then leaves an empty line. */
function normalizeLineEnds(bytes: Buffer): void {
	for (let at = bytes.indexOf(CARRIAGE_RETURN); at >= 0; at = bytes.indexOf(CARRIAGE_RETURN, at + 1)) {
		bytes[at] = NEWLINE;
	}
}
