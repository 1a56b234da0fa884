/** Takes a change back in a file that has been edited since, line by line. */
import { splitLines } from "./compare.ts";
import { editsBetween, type LineEdit } from "./line-edits.ts";

interface Edit extends LineEdit {
	/** Whether it takes the change back. Otherwise it was made since, usually by the user. */
	isUndo: boolean;
}

/** Lines that go on with the statement above them, although they are not indented below it. */
const CONTINUES_BLOCK = /^\s*(else|elif|elsif|except|catch|finally|rescue)\b/;
/** A decorator or attribute, which applies to whatever follows it. */
const DECORATOR = /^\s*(@\w|#\[|\[[A-Z].*\]\s*$)/;

/**
 * `changed` is the file as the change left it. Returns it as it was `before` that change but with the edits that lead
 * to `now`, or else the number of a line of `changed` at which the two cannot be combined.
 */
export function mergeBytes(changed: Buffer, now: Buffer, before: Buffer): Buffer | number {
	const lines = splitLines(changed);
	const editsTo = (bytes: Buffer, isUndo: boolean) =>
		editsBetween(lines, splitLines(bytes)).map((edit) => ({ ...edit, isUndo }));
	const edits = [...editsTo(now, false), ...editsTo(before, true)].sort((a, b) => a.start - b.start || a.end - b.end);
	const parts: string[] = [];
	let previous: Edit | undefined;
	for (const edit of edits) {
		const text = edit.lines.join("");
		const samePlace = previous?.start === edit.start && previous.end === edit.end;
		if (samePlace && previous?.lines.join("") === text) continue;
		// Text that follows a last line without an ending would run into it.
		const runsOn = text !== "" && previous?.lines.at(-1)?.endsWith("\n") === false;
		if (samePlace || runsOn || edit.start < (previous?.end ?? 0)) return edit.start + 1;
		if (previous?.end === edit.start && belongTogether(previous, edit, lines)) return edit.start + 1;
		parts.push(lines.slice(previous?.end ?? 0, edit.start).join(""), text);
		previous = edit;
	}
	return Buffer.from(parts.join("") + lines.slice(previous?.end ?? 0).join(""), "latin1");
}

/** Whether two edits that touch would together give a file that neither means. */
function belongTogether(first: Edit, second: Edit, lines: string[]): boolean {
	const [undo, later] = first.isUndo ? [first, second] : [second, first];
	const addsLines = later.lines.length > later.end - later.start;
	// The user may have typed a deleted line in again, as it was or in other words.
	const restored = new Set(undo.lines.map((line) => line.trim()));
	if (later.lines.some((line) => /\w/.test(line) && restored.has(line.trim()))) return true;
	if (!addsLines) return false;
	if (undo.start === undo.end) return true;

	const removed = lines.slice(undo.start, undo.end);
	const countUpTo = (depth: number, all: string[]) =>
		all.filter((line) => hasText(line) && depthOf(line) <= depth).length;
	const blocksRemoved = (depth: number) => countUpTo(depth, removed) - countUpTo(depth, undo.lines);
	if (later === first) {
		const last = later.lines.findLast(hasText) ?? "";
		return DECORATOR.test(last) && blocksRemoved(depthOf(last)) !== 0;
	}
	const next = later.lines.find(hasText) ?? "";
	const endsAtItsDepth = (all: string[]) => depthOf(all.findLast(hasText) ?? next) >= depthOf(next);
	if (endsAtItsDepth(removed) && !endsAtItsDepth(undo.lines)) return true;
	// New lines at the end of a block that undo removes would become part of the block before it.
	return blocksRemoved(depthOf(next) - (CONTINUES_BLOCK.test(next) ? 0 : 1)) !== 0;
}

const hasText = (line: string) => line.trim() !== "";
const depthOf = (line: string) => line.length - line.trimStart().length;
