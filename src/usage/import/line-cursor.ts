/** Steps through lines of compact JSON as bytes. A step that does not find what it expects does not move. */
import { type Literal, NOT_FOUND, skip } from "./byte-match.ts";
import { NEWLINE } from "./reader.ts";

const [QUOTE, COMMA, ZERO, NINE, LETTER_Z] = [34, 44, 48, 57, 90];
/** As in `2027-01-02T13:21:47.402Z`. */
const TIMESTAMP_BYTES = 24;
/** Any count of more digits is implausible, which is for the reader of parsed lines to report. */
const MOST_DIGITS = 13;

export class LineCursor {
	readonly bytes: Buffer;
	readonly view: DataView;
	/** The current line, without its line feed, and the position in it. */
	start = 0;
	end = -1;
	at = 0;
	#timestampAt = 0;

	/** `bytes` ends in a line feed. */
	constructor(bytes: Buffer) {
		this.bytes = bytes;
		this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
	}

	/** Moves to the start of the next line. False if there is none. */
	nextLine(): boolean {
		this.start = this.end + 1;
		this.at = this.start;
		this.end = this.bytes.indexOf(NEWLINE, this.start);
		return this.end !== NOT_FOUND;
	}

	/** Steps over `text` if it comes next. */
	take(text: Literal): boolean {
		const next = skip(this.view, this.at, this.end, text);
		if (next === NOT_FOUND) return false;
		this.at = next;
		return true;
	}

	/** Steps over the next `text` in the line, and all before it. */
	skipPast(text: Buffer): boolean {
		const found = this.bytes.indexOf(text, this.at);
		if (found === NOT_FOUND || found > this.end) return false;
		this.at = found + text.length;
		return true;
	}

	/** The whole number after `key`, if both come next and a comma follows. Otherwise `NOT_FOUND`. */
	takeCount(key: Literal): number {
		const first = skip(this.view, this.at, this.end, key);
		if (first === NOT_FOUND) return NOT_FOUND;
		let count = 0;
		let at = first;
		let byte = this.view.getUint8(at);
		for (; byte >= ZERO && byte <= NINE; byte = this.view.getUint8(++at)) count = count * 10 + byte - ZERO;
		if (byte !== COMMA || at === first || at - first > MOST_DIGITS) return NOT_FOUND;
		this.at = at;
		return count;
	}

	/** The rest of a string whose opening quote has been passed. Undefined if it has an escape. */
	takeString(): string | undefined {
		const quote = this.bytes.indexOf(QUOTE, this.at);
		if (quote === NOT_FOUND || quote > this.end) return undefined;
		const text = this.bytes.toString("utf8", this.at, quote);
		if (text.includes("\\")) return undefined;
		this.at = quote + 1;
		return text;
	}

	/** Steps over the rest of a string that has the length of a time in UTC, and remembers it for `time`. */
	skipTimestamp(): boolean {
		const quote = this.at + TIMESTAMP_BYTES;
		if (quote >= this.end || this.bytes[quote] !== QUOTE || this.bytes[quote - 1] !== LETTER_Z) return false;
		this.#timestampAt = this.at;
		this.at = quote + 1;
		return true;
	}

	time(): number {
		return Date.parse(this.bytes.toString("latin1", this.#timestampAt, this.#timestampAt + TIMESTAMP_BYTES));
	}
}
