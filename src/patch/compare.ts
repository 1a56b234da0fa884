/** Line differences between two versions of a file, where no patch spells them out. */

import { type DiffBody, diffBody } from "./diff.ts";
import { editsBetween } from "./line-edits.ts";
import { countLineFeeds } from "./lines.ts";
import { sharedEdges } from "./rewrite.ts";

/** For a larger change, the lines are counted but not compared. */
const MAX_COMPARED_BYTES = 32 * 2 ** 20;
/** Of a deleted file, a diff shows just enough to recognise it. */
const MAX_DELETED_ROWS = 100;
const CONTEXT = 3;

/** Lines with their endings, a character for each byte, so that any encoding survives. */
export function splitLines(bytes: Buffer): string[] {
	return bytes.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];
}

export function isBinary(bytes: Buffer): boolean {
	return bytes.includes(0);
}

export function compareBytes(before: Buffer, after: Buffer): DiffBody {
	if (isBinary(before) || isBinary(after)) return diffBody([]);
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
