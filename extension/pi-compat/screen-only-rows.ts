/**
 * Shows the removed lines of a deleted or replaced file on screen, but not in Pi's HTML export, which calls the same
 * renderers and does not tell them so. The lines are loaded after a row is first drawn, and the row is then drawn again.
 *
 * Assumes: the export draws each row once with a state of its own, and does not draw it again on `invalidate`.
 *
 * If that fails: an export made on this machine holds those lines. The session file still does not. Nothing can detect
 * this at run time, so the contract test is what guards it.
 */
import type { FileDiff } from "../../src/patch/diff.ts";
import type { RenderContext } from "../host/rows.ts";

const keyOf = ({ privateRows }: FileDiff) => privateRows && `${privateRows.id} ${privateRows.index}`;

export function createPrivateRowLoader(load: (files: FileDiff[]) => Promise<FileDiff[]>) {
	/** The diffs that each row has asked for, under the state object that Pi keeps for that row. */
	const byRow = new WeakMap<object, Map<string | undefined, FileDiff>>();

	return (files: FileDiff[], context: RenderContext | undefined): FileDiff[] => {
		if (!context || !files.some(keyOf)) return files;
		const known = byRow.get(context.state) ?? new Map<string | undefined, FileDiff>();
		byRow.set(context.state, known);
		const remember = (diffs: FileDiff[]) => {
			for (const diff of diffs) known.set(keyOf(diff), diff);
		};
		const missing = files.filter((file) => keyOf(file) && !known.has(keyOf(file)));
		remember(missing);
		// If the copy cannot be read, the row goes on saying how many lines it does not show.
		if (missing.length > 0)
			load(missing)
				.then(remember)
				.then(context.invalidate, () => {});
		return files.map((file) => known.get(keyOf(file)) ?? file);
	};
}
