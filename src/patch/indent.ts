/** Fits the new lines of a hunk that matched only when indentation was ignored to the indentation of the file. */
import { fitsBetween, indentOf, type Neighbours } from "./neighbours.ts";
import type { HunkLine } from "./parse.ts";

/** Turns an indentation of the hunk into one of the file. Undefined if it cannot be applied to that one. */
type Reindent = (indent: string) => string | undefined;

/** The indentation of one context or removed line, on each side. */
interface Pair {
	sign: HunkLine["sign"];
	inHunk: string;
	inFile: string;
}

const TAB_WIDTHS = [4, 2, 8];

const hasText = ({ text }: HunkLine) => text.trim() !== "";
const isAdded = (line: HunkLine) => line.sign === "+" && hasText(line);

/**
 * `found` is the hunk with the file's own text on its context and removed lines. Returns it with the added lines
 * as written or reindented, whichever fits the file. Undefined if no single rule turns each quoted indentation into
 * the file's, or if the file does not tell which reading is meant.
 */
export function fitIndentation(quoted: HunkLine[], found: HunkLine[], outside: Neighbours): HunkLine[] | undefined {
	const pairs = quoted.flatMap((line, at) =>
		line.sign !== "+" && hasText(line)
			? { sign: line.sign, inHunk: indentOf(line.text), inFile: indentOf(found[at]?.text ?? "") }
			: [],
	);
	const differing = pairs.find(({ inHunk, inFile }) => inHunk !== inFile);
	if (!differing || !found.some(isAdded)) return found;

	const explainsPairs = (rule: Reindent) => pairs.every(({ inHunk, inFile }) => rule(inHunk) === inFile);
	const conversion = tabConversions(differing.inFile).find(explainsPairs);
	if (conversion) return reindented(found, conversion);

	const shift = shiftBetween(differing.inHunk, differing.inFile);
	const isSlip = pairs.every(isOnlyMarkerSlip);
	if (!isSlip && !explainsPairs(shift)) return undefined;
	const shifted = explainsPairs(shift) ? reindented(found, shift) : undefined;
	const fitting = [found, shifted].filter((lines) => lines && fitsBetween(lines, outside));

	// A removed line has a sign as the added ones do, so it shows how they are indented.
	const removed = pairs.find(({ sign }) => sign === "-");
	const firstIndent = indentOf(found.find(isAdded)?.text ?? "");
	if (removed && isSlip) return found;
	if (removed?.inHunk === firstIndent) return shifted;
	if (removed?.inFile === firstIndent) return undefined;

	// Both readings of a slip fit only where one column makes no difference, as in a continuation.
	if (isSlip) return fitting[0];
	// Context without any indentation may have been stripped, and then says nothing about the added lines.
	if (!removed && pairs.every(({ inHunk }) => inHunk === "")) return fitting.length === 1 ? fitting[0] : undefined;
	return fitting.includes(found) && !fitting.includes(shifted) ? undefined : shifted;
}

/** The hunk with `rule` applied to its added lines, or undefined if it does not apply to one of them. */
export function reindented(lines: HunkLine[], rule: Reindent): HunkLine[] | undefined {
	if (lines.some((line) => isAdded(line) && rule(indentOf(line.text)) === undefined)) return undefined;
	return lines.map((line) => {
		if (!isAdded(line)) return line;
		const indent = indentOf(line.text);
		return { sign: line.sign, text: rule(indent) + line.text.slice(indent.length) };
	});
}

/** Whether the line is right, but for a context line's marker space being left out or doubled. */
function isOnlyMarkerSlip({ sign, inHunk, inFile }: Pair): boolean {
	return inHunk === inFile || (sign === " " && (inFile === ` ${inHunk}` || inHunk === ` ${inFile}`));
}

/** Adds or strips the same prefix on every line. */
export function shiftBetween(inHunk: string, inFile: string): Reindent {
	const prefix = (longer: string, shorter: string) => longer.slice(0, longer.length - shorter.length);
	if (inHunk.length > inFile.length) {
		const extra = prefix(inHunk, inFile);
		return (indent) => (indent.startsWith(extra) ? indent.slice(extra.length) : undefined);
	}
	const missing = prefix(inFile, inHunk);
	// Levels made of spaces do not belong behind tabs, nor the reverse. One space aligns a block comment.
	return (indent) => (indent.length > 1 && indent[0] !== missing[0] ? undefined : missing + indent);
}

/** Spaces to tabs for a file with tabs, else tabs to spaces, at each common tab width. */
export function tabConversions(inFile: string): Reindent[] {
	return TAB_WIDTHS.map((width) => " ".repeat(width)).map(
		(spaces) => (indent) => (inFile.includes("\t") ? indent.replaceAll(spaces, "\t") : indent.replaceAll("\t", spaces)),
	);
}
