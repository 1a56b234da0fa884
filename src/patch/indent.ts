/** Fits the new lines of a hunk that matched only when indentation was ignored to the indentation of the file. */
import type { HunkLine } from "./parse.ts";

/** Turns an indentation of the hunk into one of the file. Undefined if it cannot be applied to that one. */
type Reindent = (indent: string) => string | undefined;

const TAB_WIDTHS = [4, 2, 8];

const indentOf = (text: string) => /^[ \t]*/.exec(text)?.[0] ?? "";
const hasText = ({ text }: HunkLine) => text.trim() !== "";

/**
 * `found` is the hunk with the file's own text on its context and removed lines. Returns it with the added lines
 * reindented, or undefined if no single rule turns each quoted indentation into the file's.
 */
export function fitIndentation(quoted: HunkLine[], found: HunkLine[]): HunkLine[] | undefined {
	const pairs = quoted.flatMap((line, at) =>
		line.sign !== "+" && hasText(line)
			? { sign: line.sign, inHunk: indentOf(line.text), inFile: indentOf(found[at]?.text ?? "") }
			: [],
	);
	const added = quoted.filter((line) => line.sign === "+" && hasText(line)).map((line) => indentOf(line.text));
	const differing = pairs.find(({ inHunk, inFile }) => inHunk !== inFile);
	if (!differing || added.length === 0) return found;

	const explainsPairs = (rule: Reindent) => pairs.every(({ inHunk, inFile }) => rule(inHunk) === inFile);
	let rule = tabConversions(differing.inFile).find(explainsPairs);
	if (!rule) {
		// A replacement that already sits where the removed line does may be meant to stay there, or to go deeper.
		const removed = pairs.find(({ sign }) => sign === "-");
		if (removed && removed.inHunk !== removed.inFile && added[0] === removed.inFile) return undefined;
		rule = shiftBetween(differing.inHunk, differing.inFile);
	}
	if (!explainsPairs(rule) || added.some((indent) => rule(indent) === undefined)) return undefined;
	return found.map((line) => {
		if (line.sign !== "+" || !hasText(line)) return line;
		const indent = indentOf(line.text);
		return { sign: line.sign, text: rule(indent) + line.text.slice(indent.length) };
	});
}

/** Adds or strips the same prefix on every line. */
function shiftBetween(inHunk: string, inFile: string): Reindent {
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
