/** A command's unread output, in bounded memory: the first and last half MiB, with the rest spilled to a file. */
import { isContinuationByte } from "../common/cut.ts";
import { type OutputOrigin, readable, unfinishedEscape } from "./clean.ts";
import { MAX_FILE_BYTES, type Spool, type SpoolFile } from "./spool.ts";
import { Tail } from "./tail.ts";
import { DEFAULT_OUTPUT_TOKENS, type Fitted, fit, type GappedText, gapNote } from "./truncate.ts";

const HALF_MIB = 512 * 1024;
const LONGEST_ESCAPE = 256;
/** A full-output file keeps room for the end of the output, and for the line that marks the gap before it. */
const MAX_SPILLED_BYTES = MAX_FILE_BYTES - HALF_MIB - 100;
/** Enough for a few screens. */
export const RECENT_BYTES = 8 * 1024;

const FOLDED_NOTE = "Redrawn lines show their last state.";
const CONTROLS_NOTE = "Control characters such as colour codes are left out.";
/** A cell gets the raw output, but `text()` cleans whatever the cell prints, also text from a file. */
const CELL_ESCAPES_NOTE =
	"The output holds escape codes, which text() leaves out. text(JSON.stringify(output)) shows them.";

/** How output is handed over. */
export interface OutputFormat {
	/** For scripts: exactly as written, and cut only if `maxTokens` asks for it. */
	raw: boolean;
	maxTokens?: number;
}

export interface Output {
	text: string;
	tokens: number;
	/** Holds the raw bytes when `text` lacks some of them. */
	file?: string;
	/** Says how `text` differs from what the command wrote, unless the text says so itself. */
	note?: string;
	/** `text` is the screen of a full-screen program that still runs. */
	isScreen?: boolean;
}

/** How many tokens of output the model gets. It can ask for fewer than the default, but not for more. */
export const modelBudget = (maxTokens: number | undefined) => Math.min(maxTokens ?? Infinity, DEFAULT_OUTPUT_TOKENS);

export class OutputBuffer {
	/** Unread bytes. */
	size = 0;
	readonly #spool: Spool;
	readonly #origin: OutputOrigin;
	#head: Buffer[] = [];
	#tail = new Tail(HALF_MIB);
	#file: SpoolFile | undefined;
	/** The end of what has been handed over. */
	#before = "";

	constructor(spool: Spool, origin: OutputOrigin = {}) {
		this.#origin = origin;
		this.#spool = spool;
	}

	push(bytes: Uint8Array): void {
		if (!this.#file && this.size + bytes.length > 2 * HALF_MIB) this.#file = this.#spill();
		this.#file?.write(bytes.subarray(0, Math.max(0, MAX_SPILLED_BYTES - this.size)));
		const room = Math.max(0, HALF_MIB - this.size);
		if (room > 0) this.#head.push(Buffer.from(bytes.subarray(0, room)));
		this.#tail.push(bytes.subarray(room));
		this.size += bytes.length;
	}

	/** Hands over what is unread. Unless `final`, half a character or escape sequence stays for the next read. */
	take(format: OutputFormat & { alwaysSave?: boolean }, final: boolean): Output {
		const tail = this.#tail.bytes();
		const gapped = this.size > 2 * HALF_MIB;
		const last = gapped ? tail : Buffer.concat([...this.#head, tail]);
		const end = last.length - (final ? 0 : unfinishedLength(last, format.raw));
		const parts = gapped
			? aroundGap(Buffer.concat(this.#head), this.size - 2 * HALF_MIB, last.subarray(0, end))
			: { head: last.toString("utf8", 0, end), omittedBytes: 0, tail: "" };
		const { text, tokens, cut, lossNote } = present(parts, format, this.#origin, this.#before);
		const file = cut || lossNote || (format.alwaysSave && this.size > 0) ? this.#save(tail) : undefined;

		this.#before = (parts.tail || this.#before + parts.head).slice(-RECENT_BYTES);
		this.size = 0;
		this.#head = [];
		this.#tail = new Tail(HALF_MIB);
		this.#file = undefined;
		if (end < last.length) this.push(last.subarray(end));
		const { printsFiles, mayPrintFiles } = this.#origin;
		const hidesEscapes = format.raw && (printsFiles || mayPrintFiles) && text.includes("\x1b");
		return { text, tokens, file, note: hidesEscapes ? CELL_ESCAPES_NOTE : lossNote };
	}

	discard(): void {
		this.#file?.discard();
	}

	/** Starts a file with all that is unread. */
	#spill(): SpoolFile {
		const file = this.#spool.create();
		file.write(Buffer.concat([...this.#head, this.#tail.bytes()]));
		return file;
	}

	/** Finishes the full-output file and returns its path. If it reached its size limit, the end of the output is added. */
	#save(tail: Buffer): string | undefined {
		const file = this.#file ?? this.#spill();
		const missing = this.size - file.size;
		if (missing > tail.length) file.write(Buffer.from(`\n${gapNote(missing - tail.length)}\n`));
		if (missing > 0) file.write(tail.subarray(-missing));
		return this.#spool.keep(file);
	}
}

/** The text in the wanted format, within its budget. `lossNote` says what cleaning dropped that the reader may miss. */
function present(
	parts: GappedText,
	{ raw, maxTokens }: OutputFormat,
	origin: OutputOrigin,
	before: string,
): Fitted & { lossNote?: string } {
	const { head, omittedBytes, tail } = parts;
	if (!raw) {
		const [start, end] = [readable(head, origin, before), readable(tail, origin)];
		const fitted = fit({ head: start.text, omittedBytes, tail: end.text }, modelBudget(maxTokens));
		if (start.folded || end.folded) return { ...fitted, lossNote: FOLDED_NOTE };
		const lostControls = origin.mayPrintFiles && countControls(start.text + end.text) < countControls(head + tail);
		return lostControls ? { ...fitted, lossNote: CONTROLS_NOTE } : fitted;
	}
	if (maxTokens !== undefined || omittedBytes === 0) return fit({ head, omittedBytes, tail }, maxTokens ?? Infinity);
	return { ...fit({ head, omittedBytes, tail }, 0), text: `${head}\n${gapNote(omittedBytes)}\n${tail}` };
}

/** Counts escapes, backspaces and bells. Carriage returns are not counted, because a terminal adds its own. */
function countControls(text: string): number {
	// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is counted
	return text.match(/[\x1b\b\x07]/g)?.length ?? 0;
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

/** How many bytes at the end belong to a character or an escape sequence that is not complete. */
function unfinishedLength(bytes: Buffer, raw: boolean): number {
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
