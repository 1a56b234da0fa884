/** Draws patches as coloured diffs: while they stream, once applied, inside cells and before an undo. */

import { sep } from "node:path";
import type { Theme } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { ApplyPatchToolDetails } from "../../src/api/apply-patch-display.ts";
import { inert, oneLine, plural, resultText } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { type FileDiff, previewPatch } from "../../src/patch/diff.ts";
import { splitFailure } from "../../src/patch/errors.ts";
import { PATCH_TOOL, patchText } from "../../src/patch/tool.ts";
import { glyphs } from "../host/render.ts";
import {
	gapLine,
	heading,
	isHeadingOnly,
	type RenderContext,
	type RowRenderers,
	type RowState,
	type RowView,
	rowRenderers,
	type ToolRow,
} from "../host/rows.ts";

export interface PatchView extends RowView {
	/** `running` follows the newest lines. `failed` shows the diff only when expanded. `undo` is yet to happen. */
	state: RowState | "undo";
}

const COLLAPSED_ROWS = 16;
const VERBS = { add: "Added", replace: "Replaced", update: "Edited", move: "Moved", delete: "Deleted" };
const UNDO_VERBS = { add: "Restore", replace: "Revert", update: "Revert", move: "Move", delete: "Remove" };
const COLOURS = { "+": "toolDiffAdded", "-": "toolDiffRemoved", " ": "toolDiffContext" } as const;

/** A heading, then as much of the diff as the settings ask for. `files` is `details.files`, or `previewPatch(text)`. */
export function drawPatch(files: FileDiff[], view: PatchView): string[] {
	const { state, expanded, theme, settings } = view;
	const { branch, last } = glyphs(settings);
	const verbs = state === "undo" ? UNDO_VERBS : VERBS;
	const [only] = files.length === 1 ? files : [];
	const done = files.length === 0 ? "Nothing changed" : verbs[only?.action ?? "update"];
	const count = new Set(files.map(({ path }) => path)).size;
	const top = heading(
		{
			verb: { running: "Editing", done, failed: "Patch failed:", undo: done }[state],
			tool: state === "undo" ? undefined : PATCH_TOOL,
			subject: only ? name(only, view) : count > 0 ? plural(count, "file") : "",
			suffix: counts(files, theme),
			tone: state === "failed" ? "error" : "dim",
		},
		view,
	);
	if (isHeadingOnly(view)) return top;

	// Rows are styled only if they are shown, which keeps a long patch cheap while it streams.
	const withRows = expanded || (settings.ui.compactTools === "off" && state !== "failed");
	const rows = files.flatMap((file, index) => {
		const tree = theme.fg("dim", index === files.length - 1 ? last : branch);
		const verb = file.action === "update" ? "" : `${verbs[file.action]} `;
		const title = () => [`  ${tree} ${verb}${name(file, view)}${counts([file], theme)}`];
		return [...(only ? [] : [title]), ...(withRows ? diffRows(file, view) : [])];
	});
	const hidden = expanded || rows.length <= COLLAPSED_ROWS + 1 ? 0 : rows.length - COLLAPSED_ROWS;
	const draw = (shown: typeof rows) => shown.flatMap((row) => row());
	if (hidden === 0) return [...top, ...draw(rows)];
	const gap = `    ${gapLine(hidden, state === "running" ? "earlier line" : "more line", view)}`;
	return state === "running"
		? [...top, gap, ...draw(rows.slice(hidden))]
		: [...top, ...draw(rows.slice(0, -hidden)), gap];
}

function name({ from, path, remark }: FileDiff, { theme, settings }: PatchView): string {
	const source = from ? `${from} ${glyphs(settings).arrow} ` : "";
	return theme.fg("accent", oneLine(source + path)) + (remark ? theme.fg("dim", ` (${oneLine(remark)})`) : "");
}

function counts(files: FileDiff[], theme: Theme): string {
	const total = (key: "added" | "removed") => files.reduce((sum, file) => sum + file[key], 0);
	if (total("added") + total("removed") === 0) return "";
	return ` (${theme.fg("toolDiffAdded", `+${total("added")}`)} ${theme.fg("toolDiffRemoved", `-${total("removed")}`)})`;
}

function diffRows(file: FileDiff, { theme, settings, expanded, width }: PatchView): (() => string[])[] {
	const rows: (() => string[])[] = [];
	const note = (text: string) => rows.push(() => [theme.fg("dim", `    ${glyphs(settings).more}${text}`)]);
	let [oldNumber, newNumber, digits, changes] = [0, 0, 0, 0];
	for (const row of file.rows) {
		if (row[0] === "@") {
			[oldNumber = 0, newNumber = 0] = row.slice(1).split(" ").map(Number);
			if (rows.length > 0) note("");
			continue;
		}
		const sign = row[0] as keyof typeof COLOURS;
		const number = oldNumber > 0 ? String(sign === "-" ? oldNumber : newNumber) : "";
		if (number && sign !== "+") oldNumber++;
		if (number && sign !== "-") newNumber++;
		if (sign !== " ") changes++;
		digits = Math.max(digits, number.length);
		rows.push(() => {
			const text = inert(row.slice(1)).replaceAll("\t", "   ");
			const parts = expanded ? wrapTextWithAnsi(text, Math.max(20, width - digits - 6)) : [text];
			return parts.map((part, at) => {
				const gutter = digits > 0 ? `${(at === 0 ? number : "").padStart(digits)} ` : "";
				return `    ${theme.fg("dim", gutter)}${theme.fg(COLOURS[sign], (at === 0 ? sign : " ") + part)}`;
			});
		});
	}
	const notShown = file.added + file.removed - changes;
	if (notShown > 0) note(` ${plural(notShown, changes > 0 ? "more changed line" : "changed line")}`);
	return rows;
}

/** What is said under the diff: a failure's cause, or the notes on a patch that was applied. */
function remarksOn({ state, result }: ToolRow<ApplyPatchToolDetails | undefined>, { expanded }: RowView): string[] {
	if (!result || state !== "failed") return result?.details?.notes?.map((note) => `Note: ${note}`) ?? [];
	const { cause, help } = splitFailure(resultText(result).trimEnd());
	return expanded ? [...cause, ...help] : cause.map((line) => line.replace(/:$/, ""));
}

/** `drawnElsewhere` says that another extension shows the diffs, so that ours shrinks to a heading. */
export function patchRenderers(
	settings: () => Settings,
	draw: (files: FileDiff[], view: PatchView, context: RenderContext) => string[],
	drawnElsewhere: () => boolean,
): RowRenderers<ApplyPatchToolDetails> {
	return rowRenderers<ApplyPatchToolDetails>(settings, (row, given) => {
		const view: PatchView = { ...given, state: row.state };
		if (row.state === "done" && drawnElsewhere())
			view.settings = { ...view.settings, ui: { ...view.settings.ui, compactTools: "minimal" } };
		// Sessions of the replaced packages have `files` of another shape.
		const stored = row.result?.details?.files;
		const files = stored?.every((file) => file.rows) ? stored : previewPatch(patchText(row.args) ?? "");
		const lines = draw(files, view, row.context);
		if (isHeadingOnly(view)) return lines;
		const colour = row.state === "failed" ? "error" : "warning";
		const remarks = remarksOn(row, view)
			.map((line) => inert(line).replaceAll(` ${view.cwd}${sep}`, " "))
			.flatMap((line) => wrapTextWithAnsi(line, Math.max(20, view.width - 2)));
		return [...lines, ...remarks.map((line) => `  ${view.theme.fg(colour, line)}`)];
	});
}
