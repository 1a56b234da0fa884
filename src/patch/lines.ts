/** A file's lines, addressed by byte offset. Only the lines that are looked at are ever decoded. */
const LF = 10;
const CR = 13;

export class Lines {
	readonly bytes: Buffer;
	/** Where line one starts: behind the byte order mark, if there is one. */
	readonly first: number;
	readonly end: number;
	#counted = { offset: 0, number: 1 };

	/** `bytes` must end in a line feed unless they hold no line. */
	constructor(bytes: Buffer) {
		this.bytes = bytes;
		this.first = bomLength(bytes);
		this.end = bytes.length;
	}

	/** The start of the line that holds `offset`. */
	startOf(offset: number): number {
		return offset <= this.first ? this.first : Math.max(this.first, this.bytes.lastIndexOf(LF, offset - 1) + 1);
	}

	next(start: number): number {
		return this.bytes.indexOf(LF, start) + 1 || this.end;
	}

	/** The start of the line `count` lines up, but not before `limit`. */
	back(start: number, count: number, limit = this.first): number {
		let at = start;
		for (let left = count; left > 0 && at > limit; left--) at = this.startOf(at - 1);
		return at;
	}

	/** A line without its ending. */
	text(start: number, next = this.next(start)): string {
		return this.bytes.toString("utf8", start, next - this.endingBefore(next).length);
	}

	/** The ending of the line that stops at `next`. */
	endingBefore(next: number): string {
		return this.bytes[next - 2] === CR ? "\r\n" : "\n";
	}

	/** Counts from 1. It costs the distance from the offset last asked for. */
	numberAt(offset: number): number {
		const last = this.#counted;
		const between = countLineFeeds(this.bytes, Math.min(offset, last.offset), Math.max(offset, last.offset));
		this.#counted = { offset, number: last.number + (offset < last.offset ? -between : between) };
		return this.#counted.number;
	}
}

export function countLineFeeds(bytes: Buffer, from = 0, to = bytes.length): number {
	let count = 0;
	for (let at = from; at < to; at++) if (bytes[at] === LF) count++;
	return count;
}

export function bomLength(bytes: Buffer): number {
	return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
}
