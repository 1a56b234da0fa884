/** Undo keeps only the changed part of a large file, so that a few such patches do not push all others out. */
import { type Rewrite, shifted } from "./rewrite.ts";

/** A rewrite of what lies between a file's first `above` and last `below` bytes. */
export type Excerpt = Rewrite & { above?: number; below?: number };

const MAX_WHOLE_BYTES = 2 ** 20;
const MARGIN = 2 ** 16;
/** The bytes at each end of an excerpt by which it is found again. */
const LANDMARK = 1_024;

/** Undefined if the rewrite is best kept whole. */
export function excerptOf({ before, splices }: Rewrite): Excerpt | undefined {
	const above = Math.max(0, (splices[0]?.start ?? 0) - MARGIN);
	const below = Math.max(0, before.length - (splices.at(-1)?.end ?? 0) - MARGIN);
	if (above + below < MAX_WHOLE_BYTES) return undefined;
	return {
		before: before.subarray(above, before.length - below),
		splices: splices.map((splice) => shifted(splice, -above)),
		above,
		below,
	};
}

/** Where the excerpt lies in a file that may have been edited since. Undefined if one of its ends is lost. */
export function findExcerpt(
	{ before, above, below }: Excerpt,
	file: Buffer,
): { start: number; end: number } | undefined {
	const find = (landmark: Buffer, expected: number) => {
		if (landmark.equals(file.subarray(expected, expected + LANDMARK))) return expected;
		const at = file.indexOf(landmark);
		return at >= 0 && !file.includes(landmark, at + 1) ? at : Number.NaN;
	};
	const start = above ? find(before.subarray(0, LANDMARK), above) : 0;
	const end = below
		? find(before.subarray(-LANDMARK), Math.max(0, file.length - below - LANDMARK)) + LANDMARK
		: file.length;
	return start <= end ? { start, end } : undefined;
}
