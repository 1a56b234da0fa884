/** The renderers of `exec`, `wait` and `notebook`. The code that draws loads only in a session that has such rows. */
import type { NestedCall } from "../../src/code-mode/entries.ts";
import { lazy } from "../../src/common/values.ts";
import type { Host } from "../host/host.ts";
import { type RowRenderers, type RowView, rowRenderers, type ToolRow } from "../host/rows.ts";
import type { CellRow } from "./render.ts";
import type { NestedDrawers } from "./render-calls.ts";

type Drawing = typeof import("./render.ts");

export function createRows(host: Host, drawers: NestedDrawers) {
	let drawing: Drawing | undefined;
	const load = lazy(async () => {
		drawing = await import("./render.ts");
	});
	/** Calls with the output that the session does not store, under the state object that Pi keeps for their row. */
	const unstoredCalls = new WeakMap<object, NestedCall[]>();

	/** A row that Pi asks for before the drawing has loaded is empty, and is drawn again then. */
	function renderers(draw: (loaded: Drawing, row: ToolRow, view: RowView) => string[]): RowRenderers {
		return rowRenderers(host.settings, (row, view) => {
			if (drawing) return draw(drawing, row, view);
			load().then(row.context.invalidate, () => {});
			return [];
		});
	}

	const cellRenderers = renderers(({ drawCell }, row, view) =>
		drawCell(row as CellRow, view, drawers, host.profile().mode === "notebook"),
	);
	const renderResult: RowRenderers["renderResult"] = (result, options, theme, context) => {
		const { details } = result as NonNullable<CellRow["result"]>;
		if (details?.unstoredCalls) unstoredCalls.set(context.state, details.unstoredCalls);
		const calls = unstoredCalls.get(context.state) ?? details?.calls;
		return cellRenderers.renderResult({ ...result, details: { ...details, calls } }, options, theme, context);
	};

	return {
		load,
		cell: { ...cellRenderers, renderResult },
		notebook: renderers(({ drawNotebookCall }, row, view) => drawNotebookCall(row, view)),
	};
}
