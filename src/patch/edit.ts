/** Applies hunks to a file's bytes. Whatever a hunk does not remove is copied as it is, its context too. */
import { isUtf8 } from "node:buffer";
import { type DiffBody, diffBody } from "./diff.ts";
import { bomLength, Lines } from "./lines.ts";
import { Locator, type Placement } from "./locate.ts";
import { type Hunk, unverified } from "./parse.ts";
import { type Rewrite, rewriteOf, rewritten } from "./rewrite.ts";
import type { Match } from "./search.ts";

interface Splice extends Match {
	lines: string[];
}

export interface Edited {
	rewrite: Rewrite;
	diff: DiffBody;
	notes: string[];
}

/** Counting the lines of a larger file would take longer than patching it. */
const MAX_NUMBERED_BYTES = 2 ** 20;

export function editBytes(original: Buffer, hunks: Hunk[], path: string): Edited {
	const notes = checkEncoding(original, hunks, path);
	const unterminated = original.length > bomLength(original) && original.at(-1) !== 10;
	const file = new Lines(unterminated ? terminate(original) : original);

	const placements: Placement[] = [];
	const splices: Splice[] = [];
	const isFree = ({ start, end }: Match) =>
		!splices.some((splice) => start < splice.end && end > splice.start) &&
		!placements.some((placement) => placement.start === start && placement.end === end);
	const locator = new Locator(file, path, hunks, isFree);
	for (const [index, hunk] of hunks.entries()) {
		const placement = locator.place(hunk, index);
		placements.push(placement);
		collectSplices(file, placement, splices);
	}

	let rewrite = join(file, splices.sort(byPosition), path);
	if (unterminated) {
		const bytes = rewritten(rewrite);
		const ending = rewrite.tail > 0 ? file.end - original.length : new Lines(bytes).endingBefore(bytes.length).length;
		rewrite = rewriteOf(original, bytes.length > file.first ? bytes.subarray(0, -ending) : bytes);
	}
	return { rewrite, diff: describe(file, placements.sort(byPosition)), notes: [...notes, ...locator.notes] };
}

function byPosition(a: Match, b: Match): number {
	return a.start - b.start || a.end - b.end;
}

function checkEncoding(bytes: Buffer, hunks: Hunk[], path: string): string[] {
	if (bytes.length >= 2 && [0xfffe, 0xfeff].includes(bytes.readUInt16BE())) {
		throw unverified(`Failed to read file to update ${path}: it is UTF-16 or UTF-32. Edit it with a script instead.`);
	}
	const wide = hunks.flatMap(({ lines }) => lines.filter(({ sign, text }) => sign === "+" && /[^\0-\x7f]/.test(text)));
	if (wide.length === 0 || isUtf8(bytes)) return [];
	if (wide.some(({ text }) => text.includes("\ufffd"))) {
		throw unverified(
			`${path} is not UTF-8, and an added line has U+FFFD in place of its bytes. Edit it with a script.`,
		);
	}
	return [`${path} is not UTF-8, but the added non-ASCII text was written as UTF-8.`];
}

/** Gives the last line the ending of the one before it, for as long as the edit takes. */
function terminate(bytes: Buffer): Buffer {
	return Buffer.concat([bytes, Buffer.from(bytes[bytes.lastIndexOf(10) - 1] === 13 ? "\r\n" : "\n")]);
}

function collectSplices(file: Lines, { start, lines }: Placement, splices: Splice[]): void {
	let at = start;
	let open: Splice | undefined;
	for (const { sign, text } of lines) {
		if (sign === " ") open = undefined;
		else if (!open) {
			open = { start: at, end: at, lines: [] };
			splices.push(open);
		}
		if (sign === "+") open?.lines.push(text);
		else at = file.next(at);
		if (open) open.end = at;
	}
}

function join(file: Lines, splices: Splice[], path: string): Rewrite {
	const parts: Buffer[] = [];
	const head = splices[0]?.start ?? 0;
	let at = head;
	for (const { start, end, lines } of splices) {
		if (start < at) throw unverified(`Two hunks for ${path} overlap at line ${file.numberAt(start)}.`);
		// New lines end like the lines they replace, else like the line above, else like the line below.
		let model = end > start || start === file.first ? file.next(start) : start;
		let added = "";
		for (const line of lines) {
			added += line + file.endingBefore(model);
			if (model < end) model = file.next(model);
		}
		// A model that saw the byte order mark may repeat it.
		if (start === file.first && start > 0) added = added.replace(/^\ufeff/, "");
		parts.push(file.bytes.subarray(at, start), Buffer.from(added));
		at = end;
	}
	return { before: file.bytes, head, middle: Buffer.concat(parts), tail: file.end - at };
}

function describe(file: Lines, placements: Placement[]): DiffBody {
	const rows: string[] = [];
	let shift = 0;
	for (const { start, lines } of placements) {
		const number = file.end <= MAX_NUMBERED_BYTES && file.numberAt(start);
		rows.push(number ? `@${number} ${number + shift}` : "@");
		for (const { sign, text } of lines) {
			rows.push(sign + text);
			if (sign !== " ") shift += sign === "+" ? 1 : -1;
		}
	}
	return diffBody(rows);
}
