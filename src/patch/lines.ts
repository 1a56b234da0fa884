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

	/** Counts from 1. Rising offsets cost one pass in all. */
	numberAt(offset: number): number {
		let { offset: at, number } = offset < this.#counted.offset ? { offset: 0, number: 1 } : this.#counted;
		for (; at < offset; at++) if (this.bytes[at] === LF) number++;
		this.#counted = { offset, number };
		return number;
	}
}

export function bomLength(bytes: Buffer): number {
	return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
}
