/** Applies hunks to a file's bytes. Whatever a hunk does not remove is copied as it is, its context too. */
import { type DiffBody, diffBody } from "./diff.ts";
import { checkEncoding } from "./encoding.ts";
import { verificationFailure } from "./errors.ts";
import { bomLength, Lines } from "./lines.ts";
import { Locator, type Placement } from "./locate.ts";
import type { Hunk } from "./parse.ts";
import { type Rewrite, rewriteOf, rewritten, type Splice } from "./rewrite.ts";
import type { Match } from "./search.ts";

/** The lines that take the place of some bytes. */
interface Change extends Match {
	lines: string[];
}

export interface Edited {
	rewrite: Rewrite;
	diff: DiffBody;
	notes: string[];
}

/** The diff of a larger file has no line numbers, because counting its lines would take longer than patching it. */
const MAX_NUMBERED_BYTES = 2 ** 20;

export function editBytes(original: Buffer, hunks: Hunk[], path: string): Edited {
	checkEncoding(original, hunks, path);
	const unterminated = original.length > bomLength(original) && original.at(-1) !== 10;
	const file = new Lines(unterminated ? terminate(original) : original);

	const placements: Placement[] = [];
	const changes: Change[] = [];
	const isFree = ({ start, end }: Match) =>
		!changes.some((change) => start < change.end && end > change.start) &&
		!placements.some((placement) => placement.start === start && placement.end === end);
	const locator = new Locator(file, path, hunks, isFree);
	for (const [index, hunk] of hunks.entries()) {
		const placement = locator.place(hunk, index);
		placements.push(placement);
		collectChanges(file, placement, changes);
	}

	const spliced = { before: file.bytes, splices: toSplices(file, changes.sort(byPosition), path) };
	const rewrite = unterminated ? unterminate(original, spliced) : spliced;
	return { rewrite, diff: describe(file, placements.sort(byPosition)), notes: locator.notes };
}

function byPosition(a: Match, b: Match): number {
	return a.start - b.start || a.end - b.end;
}

/**
 * Gives a last line without an ending the same one as the line before it. `unterminate` takes it off after the edit.
 */
function terminate(bytes: Buffer): Buffer {
	return Buffer.concat([bytes, Buffer.from(bytes[bytes.lastIndexOf(10) - 1] === 13 ? "\r\n" : "\n")]);
}

/** Restates a rewrite of the terminated file as one of the original, whose new last line has no ending either. */
function unterminate(original: Buffer, { before, splices }: Rewrite): Rewrite {
	if ((splices.at(-1)?.end ?? 0) < before.length) return { before: original, splices };
	const file = new Lines(rewritten({ before, splices }));
	const ending = file.end > file.first ? file.endingBefore(file.end).length : 0;
	return rewriteOf(original, file.bytes.subarray(0, file.end - ending));
}

function collectChanges(file: Lines, { start, lines }: Placement, changes: Change[]): void {
	let at = start;
	let open: Change | undefined;
	for (const { sign, text } of lines) {
		if (sign === " ") open = undefined;
		else if (!open) {
			open = { start: at, end: at, lines: [] };
			changes.push(open);
		}
		if (sign === "+") open?.lines.push(text);
		else at = file.next(at);
		if (open) open.end = at;
	}
}

function toSplices(file: Lines, changes: Change[], path: string): Splice[] {
	return changes.map(({ start, end, lines }, index) => {
		if (start < (changes[index - 1]?.end ?? 0))
			throw verificationFailure(`Two hunks for ${path} overlap at line ${file.numberAt(start)}.`);
		// New lines end like the lines they replace, else like the line above, else like the line below.
		let endingAt = end > start || start === file.first ? file.next(start) : start;
		let added = "";
		for (const line of lines) {
			added += line + file.endingBefore(endingAt);
			if (endingAt < end) endingAt = file.next(endingAt);
		}
		// A model that saw the byte order mark may repeat it.
		if (start === file.first && start > 0) added = added.replace(/^\ufeff/, "");
		return { start, end, bytes: Buffer.from(added) };
	});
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
