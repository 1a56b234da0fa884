/** What a patch did to one file, in the form that is stored in the session and drawn. */
import type { FileDiff } from "../api/apply-patch-display.ts";

export type { FileDiff };
export type DiffBody = Pick<FileDiff, "added" | "removed" | "rows">;

/** Counts the rows. Keeps the first `maxRows`, each cut to a width that a terminal can show. */
export function diffBody(rows: string[], maxRows = 2_000): DiffBody {
	const count = (sign: string) => rows.reduce((sum, row) => sum + Number(row[0] === sign), 0);
	const kept = rows
		.slice(0, maxRows)
		.map((row) => (row.length > 1_000 ? `${row.slice(0, 1_000).toWellFormed()}…` : row));
	return { added: count("+"), removed: count("-"), rows: kept };
}

/** A quick reading of a patch that may be unfinished or wrong, for showing it before it is applied. */
export function previewPatch(text: string): FileDiff[] {
	const files: Omit<FileDiff, "added" | "removed">[] = [];
	for (const line of text.split(/\r?\n/)) {
		const file = files.at(-1);
		const [, verb, path = ""] = /^\*\*\* (Add|Delete|Update|Move) (?:File|to):(.*)/.exec(line) ?? [];
		if (verb === "Move" && file) Object.assign(file, { action: "move", from: file.path, path: path.trim() });
		else if (verb) files.push({ action: verb.toLowerCase() as FileDiff["action"], path: path.trim(), rows: [] });
		else if (/^[-+ @]/.test(line)) file?.rows.push(line[0] === "@" ? "@" : line);
	}
	return files.map((file) => ({ ...file, ...diffBody(file.rows) }));
}
