/**
 * Deleting or replacing a file removes text that the model may never have seen, such as the keys in a `.env`. Sessions
 * are exported and shared, so the diff in the session goes without those lines, and a private copy keeps them.
 */
import type { FileDiff } from "./diff.ts";
import type { RecordFolder } from "./record-folder.ts";

const VERSION = 1;

const removesUnseenText = ({ action, rows }: FileDiff) =>
	(action === "delete" || action === "replace") && rows.some((row) => row[0] === "-");

/** The diffs as a session may hold them. */
export function withoutPrivateRows(files: FileDiff[], id: string, folder: RecordFolder): FileDiff[] {
	if (!files.some(removesUnseenText)) return files;
	const rows = files.map((file) => (removesUnseenText(file) ? file.rows : null));
	try {
		folder.write(id, JSON.stringify({ version: VERSION, rows }));
	} catch {
		// The patch has been applied. Without the copy, its removed lines are counted on screen but not shown.
	}
	return files.map((file, index) =>
		removesUnseenText(file)
			? { ...file, rows: file.rows.filter((row) => row[0] !== "-"), privateRows: { id, index } }
			: file,
	);
}

/** The diffs with their removed lines, where the private copy still exists. Never store the result in a session. */
export function withPrivateRows(files: FileDiff[], folder: RecordFolder): FileDiff[] {
	const copies = new Map<string, (string[] | null)[] | undefined>();
	return files.map((file) => {
		if (!file.privateRows) return file;
		const { id, index } = file.privateRows;
		if (!copies.has(id)) copies.set(id, JSON.parse(folder.read(id)?.toString() ?? "{}").rows);
		return { ...file, rows: copies.get(id)?.[index] ?? file.rows };
	});
}
