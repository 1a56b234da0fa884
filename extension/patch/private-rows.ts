/**
 * Puts the removed lines that are kept out of the session back into a row on screen. They are loaded after the row is
 * first drawn, and the row is then drawn again. Pi's HTML export uses the same renderers but draws each row only once,
 * so it never gets them.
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
