/**
 * Fits a hunk of only new lines to the file, when its anchor was written with another indentation than the file's.
 * Models usually strip the anchor and give the new lines their real indentation, but some indent both alike. Only the
 * lines around the place can tell which.
 */
import { hasText, indentOf, reindented, shiftBetween } from "./indent.ts";
import type { HunkLine } from "./parse.ts";

export interface Surroundings {
	/** The anchor as the patch has it. */
	written: string;
	/** The anchor as the file has it. */
	anchor: string;
	/** The next line of the file that has text, or "" at its end. */
	below: string;
}

/** `outdented` lines stay as written and end the anchor's block, though they may have been meant for it. */
export type InsertionFit = { verdict: "kept" | "outdented" | "shifted"; lines: HunkLine[] } | { verdict: "ambiguous" };

/** Comments and preprocessor lines may stand at any depth. */
const FREE_STANDING = /^\s*(#|\/\/)/;
const CLOSING_BRACKET = /^\s*[)\]}]/;
const NEXT_CLAUSE =
	/^\s*((else|elif|elsif|except|rescue|catch|finally)\b|(end|fi|done|public:|protected:|private:)\s*$)/;
const CASE_LABEL = /^\s*(case\s|default:)/;

const depthOf = (text: string) => indentOf(text).replaceAll("\t", "    ").length;

export function fitUnderAnchor(lines: HunkLine[], { written, anchor, below }: Surroundings): InsertionFit {
	const kept = { verdict: "kept", lines } as const;
	const at = lines.findIndex((line) => hasText(line) && !FREE_STANDING.test(line.text));
	const first = lines[at]?.text;
	if (first === undefined || indentOf(written) === indentOf(anchor) || endsBlock(first, anchor)) return kept;

	const shifted = reindented(lines, shiftBetween(indentOf(written), indentOf(anchor)));
	const shiftedDepth = shifted ? depthOf(shifted[at]?.text ?? "") : -1;
	const [ownDepth, anchorDepth, belowDepth] = [depthOf(first), depthOf(anchor), depthOf(below)];
	const hasBody = belowDepth > anchorDepth;
	const opensBlock = hasBody ? /[:{([]\s*$/.test(anchor) : /[{([]\s*$/.test(anchor) && CLOSING_BRACKET.test(below);
	const fits = (depth: number) => {
		if (hasBody) return depth === belowDepth;
		return opensBlock ? depth > anchorDepth : depth === anchorDepth;
	};
	if (fits(ownDepth)) return kept;

	if (shifted && fits(shiftedDepth) && (opensBlock || ownDepth > anchorDepth))
		return { verdict: "shifted", lines: shifted };
	if (ownDepth < anchorDepth && belowDepth < anchorDepth) {
		const isSetApart = lines[0]?.text.trim() === "";
		return fits(shiftedDepth) && !isSetApart ? { verdict: "outdented", lines } : kept;
	}
	const cutsBlock = opensBlock ? ownDepth <= anchorDepth : ownDepth < anchorDepth;
	return cutsBlock || fits(shiftedDepth) ? { verdict: "ambiguous" } : kept;
}

/** Whether the line is one that belongs further left than the lines above it. */
function endsBlock(line: string, anchor: string): boolean {
	const isNextCase = CASE_LABEL.test(line) && !/\b(switch|match|select)\b/.test(anchor);
	return isNextCase || CLOSING_BRACKET.test(line) || NEXT_CLAUSE.test(line);
}
