/** A command's unread output, in bounded memory: the first and last half MiB, with the rest spilled to a file. */
import { clean, unfinishedEscape } from "./clean.ts";
import { MAX_FILE_BYTES, type Spool, type SpoolFile } from "./spool.ts";
import { DEFAULT_OUTPUT_TOKENS, fit, type GappedText, gapNote, isContinuationByte } from "./truncate.ts";

const HALF = 512 * 1024;
const LONGEST_ESCAPE = 256;
/** Enough for a few screens. */
export const RECENT_BYTES = 8 * 1024;
const NOTHING = Buffer.alloc(0);

/** How output is handed over. */
export interface View {
	/** For scripts: exactly as written, and cut only if `maxTokens` asks for it. */
	raw: boolean;
	maxTokens?: number;
}

export interface Output {
	text: string;
	tokens: number;
	/** Holds the raw bytes when `text` is cut. */
	file?: string;
}

/** The last bytes of a stream. */
export class Tail {
	/** How many bytes have passed through. */
	total = 0;
	readonly #capacity: number;
	#ring: Buffer | undefined;

	constructor(capacity: number) {
		this.#capacity = capacity;
	}

	push(bytes: Uint8Array): void {
		if (bytes.length === 0) return;
		this.#ring ??= Buffer.allocUnsafe(this.#capacity);
		const kept = bytes.subarray(-this.#capacity);
		this.total += bytes.length;
		const at = (this.total - kept.length) % this.#capacity;
		this.#ring.set(kept.subarray(0, this.#capacity - at), at);
		this.#ring.set(kept.subarray(this.#capacity - at), 0);
	}

	bytes(): Buffer {
		const ring = this.#ring ?? NOTHING;
		const end = this.total % this.#capacity;
		if (this.total <= this.#capacity) return ring.subarray(0, this.total);
		return Buffer.concat([ring.subarray(end), ring.subarray(0, end)]);
	}
}

export class OutputBuffer {
	/** Unread bytes. */
	size = 0;
	readonly #spool: Spool;
	#head: Buffer[] = [];
	#tail = new Tail(HALF);
	#file: SpoolFile | undefined;
	/** The end of what has been handed over. */
	#before = "";

	constructor(spool: Spool) {
		this.#spool = spool;
	}

	push(bytes: Uint8Array): void {
		if (!this.#file && this.size + bytes.length > 2 * HALF) this.#file = this.#spill();
		this.#file?.write(bytes.subarray(0, Math.max(0, MAX_FILE_BYTES - HALF - 100 - this.size)));
		const room = Math.max(0, HALF - this.size);
		if (room > 0) this.#head.push(Buffer.from(bytes.subarray(0, room)));
		this.#tail.push(bytes.subarray(room));
		this.size += bytes.length;
	}

	/** Hands over what is unread. Unless `final`, half a character or escape sequence stays for the next read. */
	take(view: View, final: boolean): Output {
		const tail = this.#tail.bytes();
		const gapped = this.size > 2 * HALF;
		const last = gapped ? tail : Buffer.concat([...this.#head, tail]);
		const end = last.length - (final ? 0 : unfinished(last, view.raw));
		const parts = gapped
			? aroundGap(Buffer.concat(this.#head), this.size - 2 * HALF, last.subarray(0, end))
			: { head: last.toString("utf8", 0, end), omittedBytes: 0, tail: "" };
		const { text, tokens, cut } = present(parts, view, this.#before);
		const file = cut ? this.#save(tail) : undefined;

		this.#before = (parts.tail || this.#before + parts.head).slice(-RECENT_BYTES);
		this.size = 0;
		this.#head = [];
		this.#tail = new Tail(HALF);
		this.#file = undefined;
		if (end < last.length) this.push(last.subarray(end));
		return { text, tokens, file };
	}

	discard(): void {
		this.#file?.discard();
	}

	#spill(): SpoolFile {
		const file = this.#spool.create();
		file.write(Buffer.concat([...this.#head, this.#tail.bytes()]));
		return file;
	}

	/** A file that reached its cap still ends with the end of the output. */
	#save(tail: Buffer): string | undefined {
		const file = this.#file ?? this.#spill();
		const missing = this.size - file.size;
		if (missing > tail.length) file.write(Buffer.from(`\n${gapNote(missing - tail.length)}\n`));
		if (missing > 0) file.write(tail.subarray(-missing));
		return this.#spool.keep(file);
	}
}

function present({ head, omittedBytes, tail }: GappedText, { raw, maxTokens }: View, before: string) {
	if (!raw) {
		const budget = Math.min(maxTokens ?? Infinity, DEFAULT_OUTPUT_TOKENS);
		return fit({ head: clean(head, before), omittedBytes, tail: clean(tail) }, budget);
	}
	if (maxTokens !== undefined || omittedBytes === 0) return fit({ head, omittedBytes, tail }, maxTokens ?? Infinity);
	return { ...fit({ head, omittedBytes, tail }, 0), text: `${head}\n${gapNote(omittedBytes)}\n${tail}` };
}

/** Widens the gap to whole characters. */
function aroundGap(head: Buffer, gap: number, tail: Buffer): GappedText {
	const broken = unfinishedCharacter(head);
	const start = firstCharacter(tail);
	return {
		head: head.toString("utf8", 0, head.length - broken),
		omittedBytes: broken + gap + start,
		tail: tail.toString("utf8", start),
	};
}

/** Where the first whole character starts. */
export function firstCharacter(bytes: Buffer): number {
	let start = 0;
	while (start < 3 && isContinuationByte(bytes[start])) start++;
	return start;
}

function unfinished(bytes: Buffer, raw: boolean): number {
	const escapeLength = raw ? 0 : unfinishedEscape(bytes.subarray(-LONGEST_ESCAPE).toString("latin1"));
	return escapeLength || unfinishedCharacter(bytes);
}

function unfinishedCharacter(bytes: Buffer): number {
	for (let length = 1; length <= 3; length++) {
		const byte = bytes.at(-length) ?? 0;
		// A lead byte has as many leading ones as its character has bytes.
		if (!isContinuationByte(byte)) return Math.clz32(~(byte << 24)) > length ? length : 0;
	}
	return 0;
}
