/** Reads the entries of a session file without decoding their content, which is nearly all of their bytes. */
import { readSync } from "node:fs";
import { isRecord } from "../common/values.ts";

/** An entry as it was found: any field may be missing or of another type. */
export interface Entry {
	type?: unknown;
	id?: unknown;
	parentId?: unknown;
	[field: string]: unknown;
}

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
const NEWLINE = 10;
const USAGE_KEY = Buffer.from('"usage"');
const HEAD_BYTES = 200;
/** How Pi begins a message's line. */
const HEAD =
	/^\{"type":"message","id":"([\w-]+)","parentId":(?:null|"([\w-]+)"),"timestamp":"([^"]+)","message":\{"role":"(?:(assistant","content":\[)|[^a])/;
/** In an assistant message, the first field after the content. */
const TAIL_START = '],"api":"';
/** How far before `usage` that field is looked for. */
const TAIL_REACH = 256;
const decoder = new TextDecoder();

export function lineReader() {
	const chunk = Buffer.allocUnsafe(CHUNK);

	/**
	 * Visits the complete lines of one piece from `offset` on, with undefined for one that is not an entry. Stops and
	 * returns undefined when `visit` returns false.
	 */
	return function read(fd: number, offset: number, visit: (entry: Entry | undefined) => boolean): Piece | undefined {
		const limit = offset + PIECE;
		let buffer = chunk;
		for (let held = 0; ; ) {
			const count = readSync(fd, buffer, held, Math.min(CHUNK, buffer.length - held), offset + held);
			if (count === 0)
				return { offset, last: true, unterminated: held ? parseWhole(buffer.subarray(0, held)) : undefined };
			const bytes = buffer.subarray(0, held + count);
			let start = 0;
			let usageAt: number | undefined;
			for (let end = bytes.indexOf(NEWLINE, held); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
				if (usageAt === undefined || (usageAt >= 0 && usageAt < start)) usageAt = bytes.indexOf(USAGE_KEY, start);
				const blank = end - start < HEAD_BYTES && !bytes.toString("latin1", start, end).trim();
				if (!blank && !visit(parseLine(bytes, start, end, usageAt < end ? usageAt : -1))) return undefined;
				start = end + 1;
			}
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

/** A line without `USAGE_KEY` has no usage, and text seldom holds it, since quotes inside JSON strings are escaped. */
function parseLine(bytes: Buffer, start: number, end: number, usageAt: number): Entry | undefined {
	const head = HEAD.exec(bytes.toString("latin1", start, Math.min(end, start + HEAD_BYTES)));
	if (head) {
		const message = head[4] && usageAt >= 0 ? parseTail(bytes, Math.max(start, usageAt - TAIL_REACH), end) : undefined;
		if (message || (usageAt < 0 && !head[4])) {
			return { type: "message", id: head[1], parentId: head[2], timestamp: head[3], message };
		}
	}
	return parseWhole(bytes.subarray(start, end));
}

/** An assistant message's fields after its content. Anything that is laid out otherwise fails to parse. */
function parseTail(bytes: Buffer, from: number, end: number): object | undefined {
	const text = bytes.toString("utf8", from, end);
	const at = text.indexOf(TAIL_START);
	const tail = at < 0 ? undefined : parse(`{"role":"assistant"${text.slice(at + 1, text.lastIndexOf("}"))}`);
	return tail?.usage && tail.model && tail.provider && tail.timestamp ? tail : undefined;
}

function parseWhole(line: Buffer): Entry | undefined {
	const text = decoder.decode(line);
	// After a writer died in mid-line, another's next entry lands on the same line.
	return parse(text) ?? parse(text.slice(Math.max(0, text.lastIndexOf('{"type":', text.lastIndexOf('"parentId":')))));
}

function parse(text: string): Entry | undefined {
	try {
		const value: unknown = JSON.parse(text);
		return isRecord(value) ? value : undefined;
	} catch {
		return undefined;
	}
}
