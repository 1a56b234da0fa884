/** Fits the new lines of a hunk that matched only when indentation was ignored to the indentation of the file. */
import type { HunkLine } from "./parse.ts";

/** Turns an indentation of the hunk into one of the file. Undefined if it cannot be applied to that one. */
type Reindent = (indent: string) => string | undefined;

/** The indentation of one context or removed line, on each side. */
interface Pair {
	sign: HunkLine["sign"];
	inHunk: string;
	inFile: string;
}

const OPENS_BLOCK = /(?:[:{([>]|\b(?:then|do|else))\s*$/;
const TAB_WIDTHS = [4, 2, 8];

export const indentOf = (text: string) => /^[ \t]*/.exec(text)?.[0] ?? "";
export const hasText = ({ text }: HunkLine) => text.trim() !== "";
const isAdded = (line: HunkLine) => line.sign === "+" && hasText(line);

/**
 * `found` is the hunk with the file's own text on its context and removed lines. Returns it with the added lines
 * reindented, or undefined if no single rule turns each quoted indentation into the file's, or if the added
 * lines may as well be right as they are.
 */
export function fitIndentation(quoted: HunkLine[], found: HunkLine[]): HunkLine[] | undefined {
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
	const shifted = explainsPairs(shift) ? reindented(found, shift) : undefined;
	if (pairs.every(isOnlyMarkerSlip)) {
		// A removed line has its sign, so it shows that the lines with signs are indented as the file is.
		if (pairs.some(({ sign }) => sign === "-")) return found;
		const fitting = [found, shifted].filter((lines) => lines && startsOnLevel(lines, pairs));
		return fitting.length === 1 ? fitting[0] : undefined;
	}
	return mayBeInPlace(found, pairs) ? undefined : shifted;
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

/** Whether the first added line is indented like a quoted line of the file, or by an even width as those all are. */
function startsOnLevel(lines: HunkLine[], pairs: Pair[]): boolean {
	const indent = indentOf(lines.find(isAdded)?.text ?? "");
	const levels = pairs.map(({ inFile }) => inFile);
	return levels.includes(indent) || [indent, ...levels].every((level) => /^( {2})*$/.test(level));
}

/** New lines that already sit where the file's do may be meant to stay there, or to go deeper. */
function mayBeInPlace(found: HunkLine[], pairs: Pair[]): boolean {
	const at = found.findIndex(isAdded);
	const indent = indentOf(found[at]?.text ?? "");
	const removed = pairs.find(({ sign }) => sign === "-");
	if (removed) return removed.inHunk !== removed.inFile && indent === removed.inFile;

	const above = found.slice(0, at).findLast(hasText)?.text;
	const below = found.slice(at).find((line) => line.sign === " " && hasText(line))?.text ?? "";
	const mayGoDeeper = above !== undefined && (OPENS_BLOCK.test(above) || indentOf(below).length > indent.length);
	const shiftDeepens = pairs.some(({ inHunk, inFile }) => inHunk.length < inFile.length);
	return shiftDeepens && !mayGoDeeper && indent === indentOf(above ?? below);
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
function tabConversions(inFile: string): Reindent[] {
	return TAB_WIDTHS.map((width) => " ".repeat(width)).map(
		(spaces) => (indent) => (inFile.includes("\t") ? indent.replaceAll(spaces, "\t") : indent.replaceAll("\t", spaces)),
	);
}
