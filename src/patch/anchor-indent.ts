/**
 * Fits a hunk of only new lines to the file, when its anchor was written with another indentation than the file's.
 * Models usually strip the anchor and give the new lines their real indentation, but some indent both alike. Only the
 * lines around the place can tell which.
 */
import { reindented, shiftBetween, tabConversions } from "./indent.ts";
import { fitsBetween, indentOf, leadingLine, readLine } from "./neighbours.ts";
import type { HunkLine } from "./parse.ts";

export interface Surroundings {
	/** The anchor as the patch has it. */
	written: string;
	/** The anchor as the file has it. */
	anchor: string;
	/** The next line of the file that shows a depth, or "" at its end. */
	below: string;
}

export type InsertionFit = { verdict: "kept" | "shifted"; lines: HunkLine[] } | { verdict: "ambiguous" };

const AMBIGUOUS = { verdict: "ambiguous" } as const;

export function fitUnderAnchor(lines: HunkLine[], { written, anchor, below }: Surroundings): InsertionFit {
	const [inHunk, inFile] = [indentOf(written), indentOf(anchor)];
	const first = leadingLine(lines);
	if (first === undefined || inHunk === inFile) return { verdict: "kept", lines };

	const fits = (reading: HunkLine[]) => fitsBetween(reading, { above: anchor, below });
	const conversion = tabConversions(inFile).find((rule) => rule(inHunk) === inFile);
	const shifted = reindented(lines, conversion ?? shiftBetween(inHunk, inFile));
	if (!shifted || !fits(shifted)) return fits(lines) ? { verdict: "kept", lines } : AMBIGUOUS;

	// Level with the anchor, the lines may be meant as its siblings even where only its children fit.
	if (fits(lines) || first.depth === readLine(anchor).depth) return AMBIGUOUS;
	return { verdict: "shifted", lines: shifted };
}
