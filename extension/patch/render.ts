/** Draws patches as coloured diffs: while they stream, once applied, inside cells and before an undo. */

import { sep } from "node:path";
import type { Theme } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert, oneLine, plural, resultText } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { type FileDiff, previewPatch } from "../../src/patch/diff.ts";
import { PATCH_TOOL, type PatchTool, patchText } from "../../src/patch/tool.ts";
import { cachedLines, glyphs } from "../host/render.ts";

export interface PatchView {
	/** `running` follows the newest lines. `failed` shows the diff only when expanded. `undo` is yet to happen. */
	state: "running" | "done" | "failed" | "undo";
	expanded: boolean;
	width: number;
	theme: Theme;
	settings: Settings;
}

const COLLAPSED_ROWS = 16;
const VERBS = { add: "Added", replace: "Replaced", update: "Edited", move: "Moved", delete: "Deleted" };
const UNDO_VERBS = { add: "Restore", replace: "Revert", update: "Revert", move: "Move", delete: "Remove" };
const COLOURS = { "+": "toolDiffAdded", "-": "toolDiffRemoved", " ": "toolDiffContext" } as const;

/** A heading, then as much of the diff as the settings ask for. `files` is `details.files`, or `previewPatch(text)`. */
export function drawPatch(files: FileDiff[], view: PatchView): string[] {
	const { state, expanded, theme, settings } = view;
	const { bullet, branch, last, more } = glyphs(settings);
	const verbs = state === "undo" ? UNDO_VERBS : VERBS;
	const [only] = files.length === 1 ? files : [];
	const done = verbs[only?.action ?? "update"];
	const verb = { running: "Editing", done, failed: "Patch failed:", undo: done }[state];
	const title = settings.ui.toolRenaming || state === "undo" ? verb : PATCH_TOOL;
	const count = new Set(files.map(({ path }) => path)).size;
	const subject = only ? label(only, view) : `${plural(count, "file")}${counts(files, theme)}`;
	const mark = theme.fg(state === "failed" ? "error" : "dim", bullet);
	const heading = `${mark} ${theme.fg("toolTitle", theme.bold(title))} ${count > 0 ? subject : ""}`;
	if (!expanded && settings.ui.compactTools === "minimal") return [heading];

	// Rows are styled only if they are shown, which keeps a long patch cheap while it streams.
	const withRows = expanded || (settings.ui.compactTools === "off" && state !== "failed");
	const rows = files.flatMap((file, index) => {
		const tree = theme.fg("dim", index === files.length - 1 ? last : branch);
		const name = () => [`  ${tree} ${file.action === "update" ? "" : `${verbs[file.action]} `}${label(file, view)}`];
		return [...(only ? [] : [name]), ...(withRows ? diffRows(file, view) : [])];
	});
	const hidden = expanded || rows.length <= COLLAPSED_ROWS + 1 ? 0 : rows.length - COLLAPSED_ROWS;
	const draw = (shown: typeof rows) => shown.flatMap((row) => row());
	if (hidden === 0) return [heading, ...draw(rows)];
	const gap = theme.fg("dim", `    ${more} ${plural(hidden, state === "running" ? "earlier line" : "more line")}`);
	return state === "running"
		? [heading, gap, ...draw(rows.slice(hidden))]
		: [heading, ...draw(rows.slice(0, -hidden)), gap];
}

function label(file: FileDiff, { theme, settings }: PatchView): string {
	const from = file.from ? `${file.from} ${glyphs(settings).arrow} ` : "";
	return theme.fg("accent", oneLine(from + file.path)) + counts([file], theme);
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
			const text = oneLine(row.slice(1)).replaceAll("\t", "   ");
			const parts = expanded ? wrapTextWithAnsi(text, Math.max(20, width - digits - 6)) : [text];
			return parts.map((part, at) => {
				const gutter = digits > 0 ? `${(at === 0 ? number : "").padStart(digits)} ` : "";
				return `    ${theme.fg("dim", gutter)}${theme.fg(COLOURS[sign], (at === 0 ? sign : " ") + part)}`;
			});
		});
	}
	const unkept = file.added + file.removed - changes;
	if (unkept > 0) note(` ${plural(unkept, "more changed line")}`);
	return rows;
}

/** A failed write is told in full. What follows a refusal's first line is there for the model's next try. */
function causeOf(failure: string, expanded: boolean): string[] {
	if (failure.startsWith("Exit code: ")) return failure.split("\n").slice(3);
	const [first = "", ...rest] = failure.replace("apply_patch verification failed: ", "").split("\n");
	return expanded ? [first, ...rest] : [first.replace(/:$/, "")];
}

/** `drawnElsewhere` says that another extension shows the diffs, so that ours shrinks to a heading. */
export function patchRenderers(
	current: () => Settings,
	drawnElsewhere: () => boolean,
): Pick<PatchTool, "renderCall" | "renderResult"> {
	const settingsFor = (state: PatchView["state"]): Settings => {
		const settings = current();
		return state === "done" && drawnElsewhere()
			? { ...settings, ui: { ...settings.ui, compactTools: "minimal" } }
			: settings;
	};
	return {
		renderCall: (args, theme, { isPartial, expanded }) =>
			cachedLines((width) => {
				const view: PatchView = { state: "running", expanded, width, theme, settings: current() };
				return isPartial ? drawPatch(previewPatch(patchText(args) ?? ""), view) : [];
			}, glyphs(current()).more),
		renderResult: ({ content, details }, { expanded }, theme, { args, isError, cwd }) =>
			cachedLines((width) => {
				const state = isError ? "failed" : "done";
				const settings = settingsFor(state);
				// Sessions of the replaced packages have other details.
				const files = details?.files?.[0]?.rows ? details.files : previewPatch(patchText(args) ?? "");
				const lines = drawPatch(files, { state, expanded, width, theme, settings });
				if (!expanded && settings.ui.compactTools === "minimal") return lines;
				const said = inert(resultText({ content })).replaceAll(` ${cwd}${sep}`, " ").trimEnd();
				const remarks = isError
					? causeOf(said, expanded)
					: said.split("\n").filter((line) => line.startsWith("Note: "));
				const wrapped = remarks.flatMap((line) => wrapTextWithAnsi(line, Math.max(20, width - 2)));
				return [...lines, ...wrapped.map((line) => `  ${theme.fg(isError ? "error" : "warning", line)}`)];
			}, glyphs(current()).more),
	};
}
