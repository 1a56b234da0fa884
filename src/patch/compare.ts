/** Line differences between two versions of a file, where no patch spells them out. */
import { diffArrays } from "diff";
import { type DiffBody, diffBody } from "./diff.ts";
import { countLineFeeds } from "./lines.ts";
import { sharedEdges } from "./rewrite.ts";

/** Lines `start` to `end` of the old version give way to `lines`. */
interface Edit {
	start: number;
	end: number;
	lines: string[];
}

/** Past this many differing lines, all that lies between the shared start and end counts as one edit. */
const MAX_EDIT_LENGTH = 1_000;
/** A larger change is only counted. */
const MAX_COMPARED_BYTES = 32 * 2 ** 20;
/** Of a deleted file, a session keeps just enough to recognise it. */
const MAX_DELETED_ROWS = 100;
const CONTEXT = 3;

/** Lines with their endings, a character for each byte, so that any encoding survives. */
function splitLines(bytes: Buffer): string[] {
	return bytes.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];
}

function editsBetween(old: string[], next: string[]): Edit[] {
	const limit = Math.min(old.length, next.length);
	let [head, tail] = [0, 0];
	while (head < limit && old[head] === next[head]) head++;
	while (tail < limit - head && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
	const [from, to] = [old.slice(head, old.length - tail), next.slice(head, next.length - tail)];
	if (from.length + to.length === 0) return [];
	const parts = from.length > 0 && to.length > 0 && diffArrays(from, to, { maxEditLength: MAX_EDIT_LENGTH });
	if (!parts) return [{ start: head, end: head + from.length, lines: to }];

	const edits: Edit[] = [];
	let at = head;
	for (const { added, removed, value } of parts) {
		const start = at;
		if (!added) at += value.length;
		if (!added && !removed) continue;
		const joined = edits.at(-1)?.end === start ? edits.pop() : undefined;
		edits.push({ start: joined?.start ?? start, end: at, lines: (joined?.lines ?? []).concat(added ? value : []) });
	}
	return edits;
}

export function compareBytes(before: Buffer, after: Buffer): DiffBody {
	if (before.includes(0) || after.includes(0)) return diffBody([]);
	const [head, tail] = sharedEdges(before, after);
	if (before.length + after.length - 2 * (head + tail) > MAX_COMPARED_BYTES) {
		const count = (bytes: Buffer) => countLineFeeds(bytes, head, bytes.length - tail);
		return { added: count(after), removed: count(before), rows: [] };
	}
	const old = splitLines(before);
	const rows: string[] = [];
	const show = (sign: string, lines: string[]) => {
		for (const line of lines) rows.push(sign + line);
	};
	const edits = editsBetween(old, splitLines(after));
	let [shown, shift] = [-1, 0];
	for (const [index, { start, end, lines }] of edits.entries()) {
		const from = Math.max(0, shown, start - CONTEXT);
		if (from > shown) rows.push(`@${from + 1} ${from + 1 + shift}`);
		shown = Math.min(end + CONTEXT, edits[index + 1]?.start ?? old.length);
		show(" ", old.slice(from, start));
		show("-", old.slice(start, end));
		show("+", lines);
		show(" ", old.slice(end, shown));
		shift += lines.length - (end - start);
	}
	const body = diffBody(rows, after.length === 0 ? MAX_DELETED_ROWS : undefined);
	return { ...body, rows: body.rows.map((row) => Buffer.from(row.replace(/\r?\n$/, ""), "latin1").toString()) };
}

/** `base` with the edits of both sides, or the number of a line of `base` that they both change. */
export function mergeBytes(base: Buffer, ours: Buffer, theirs: Buffer): Buffer | number {
	const lines = splitLines(base);
	const edits = [ours, theirs]
		.flatMap((side) => editsBetween(lines, splitLines(side)))
		.sort((a, b) => a.start - b.start || a.end - b.end);
	const parts: string[] = [];
	let previous: Edit | undefined;
	for (const edit of edits) {
		const text = edit.lines.join("");
		const samePlace = previous?.start === edit.start && previous.end === edit.end;
		if (samePlace && previous?.lines.join("") === text) continue;
		// Text that follows a last line without an ending would run into it.
		const runsOn = text !== "" && previous?.lines.at(-1)?.endsWith("\n") === false;
		if (samePlace || runsOn || edit.start < (previous?.end ?? 0)) return edit.start + 1;
		parts.push(lines.slice(previous?.end ?? 0, edit.start).join(""), text);
		previous = edit;
	}
	return Buffer.from(parts.join("") + lines.slice(previous?.end ?? 0).join(""), "latin1");
}
