/** Draws the rows of `exec`, `wait` and `notebook`. */
import { highlightCode } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { EXEC_TOOL } from "../../src/code-mode/declarations.ts";
import type { CellDetails } from "../../src/code-mode/entries.ts";
import { untagNotifications } from "../../src/code-mode/notify.ts";
import { isBarePatch } from "../../src/code-mode/source.ts";
import { inert, oneLine, resultText } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { previewPatch } from "../../src/patch/diff.ts";
import { glyphs } from "../host/render.ts";
import {
	duration,
	gapLine,
	heading,
	innerWidth,
	isHeadingOnly,
	MAX_DRAWN_CHARACTERS,
	type RowView,
	type ToolRow,
} from "../host/rows.ts";
import { drawNestedCall, drawOutput, type NestedDrawers } from "./render-calls.ts";

export type CellRow = ToolRow<Partial<CellDetails> | undefined>;

/** How much a collapsed row shows. A kernel's cell can do anything without a tool, so nearly all its source shows. */
const COLLAPSED = { calls: 8, sourceLines: 8, kernelSourceLines: 60 };

const argumentsOf = ({ args }: CellRow) => (isRecord(args) ? args : {});

/** The parts of a finished call's text that are meant for a person. */
function readableParts({ state, result }: CellRow): { output: string; error: string } {
	const text = result && state !== "running" ? resultText(result) : "";
	const layout = result?.details?.layout;
	// A result that was thrown, rewritten by a hook or stored by an older release is shown whole.
	if (layout?.length !== text.length)
		return state === "failed" ? { output: "", error: text } : { output: text, error: "" };
	const notifications = untagNotifications(text).slice(1);
	const output = [text.slice(...layout.output), ...notifications, text.slice(...layout.notes)];
	return { output: output.filter(Boolean).join("\n"), error: text.slice(...layout.error) };
}

/** Such as `• Waiting for cell 3 (12s of up to 1m 20s)`, with `source` after the id. */
function cellHeading(row: CellRow, source: string, view: RowView): string[] {
	const { cellId, status: cellStatus, seconds: took = 0, longestWaitSeconds } = row.result?.details ?? {};
	const awaitedId = argumentsOf(row).cell_id;
	const running = row.state === "running";
	const status = row.state === "failed" ? "failed" : (!running && cellStatus) || "completed";
	const [tool, doing, done] =
		awaitedId === undefined
			? ["exec", "Running", status === "running" ? "Started" : "Ran"]
			: ["wait", "Waiting for", "Waited for"];
	const id = awaitedId ?? (status === "running" ? cellId : "");
	const seconds = running ? Math.floor(row.runningSeconds) : took;
	const limit = running && longestWaitSeconds ? ` of up to ${duration(longestWaitSeconds)}` : "";
	const facts = [status !== "completed" && status, seconds >= 1 && duration(seconds) + limit].filter(Boolean);
	const colour = status === "completed" ? "dim" : status === "failed" ? "error" : "warning";
	const subject = [view.theme.fg("accent", oneLine(`cell ${id}`)), source && view.theme.fg("dim", oneLine(source))];
	return heading(
		{
			verb: running ? doing : done,
			tool,
			subject: subject.filter(Boolean).join(" "),
			suffix: facts.length > 0 ? view.theme.fg(colour, ` (${facts.join(", ")})`) : "",
			tone: status === "failed" ? "error" : "dim",
		},
		view,
	);
}

/** Long lines are wrapped, not cut, so that the end of one cannot hide what it does. */
function drawSource(code: string, collapsedLines: number, view: RowView): string[] {
	const text = inert(code.slice(0, MAX_DRAWN_CHARACTERS)).replace(/^\n+/, "").trimEnd().replaceAll("\t", "   ");
	if (text === "") return [];
	const all = highlightCode(text, "typescript").flatMap((line) => wrapTextWithAnsi(line, innerWidth(view)));
	const fits = view.expanded || all.length <= collapsedLines + 1;
	const shown = fits ? all : [...all.slice(0, collapsedLines), gapLine(all.length - collapsedLines, "more line", view)];
	return shown.map((line) => `  ${view.theme.fg("dim", glyphs(view.settings).bar)} ${line}`);
}

function drawCalls(row: CellRow, view: RowView, drawers: NestedDrawers): string[] {
	const { calls = [], earlierCalls = 0 } = row.result?.details ?? {};
	const shown = view.expanded ? calls : calls.slice(-COLLAPSED.calls);
	const earlier = earlierCalls + calls.length - shown.length;
	return [
		...(earlier > 0 ? [gapLine(earlier, "earlier call", view)] : []),
		...shown.flatMap((call) => drawNestedCall(call, row.context, view, drawers)),
	];
}

/** Collapsed, a failed cell shows its error and not what it printed before. */
function drawOutcome(row: CellRow, view: RowView): string[] {
	const { output, error } = readableParts(row);
	// A cell that does not catch a call's error ends with it, and that call's row already shows it.
	const lastCall = row.result?.details?.calls?.at(-1);
	if (!view.expanded && lastCall?.state === "failed" && lastCall.text?.trim() === error.trim()) return [];
	return [...(view.expanded || !error ? drawOutput(output, false, view) : []), ...drawOutput(error, true, view)];
}

/** A cell is drawn in full, with source and output, or else as just the calls that it made. */
export function drawCell(row: CellRow, view: RowView, drawers: NestedDrawers, kernelIsOn: boolean): string[] {
	const { state, result } = row;
	const { calls = [], status, source = "", inKernel } = result?.details ?? {};
	// A row gets the arguments as the model sent them, and `exec` takes its source under several names.
	const given: unknown = EXEC_TOOL.prepareArguments(row.args).code;
	const code = typeof given === "string" ? given : "";
	if (state === "running" && calls.length === 0 && isBarePatch(code)) {
		return drawers.drawPatch(previewPatch(code), { ...view, state }, row.context);
	}

	const headingOnly = isHeadingOnly(view);
	const top = cellHeading(row, headingOnly && code ? code.slice(0, 400) : source, view);
	const isKernelScript = (inKernel ?? kernelIsOn) && code !== "" && !isBarePatch(code);
	if (view.expanded || (!headingOnly && (view.settings.ui.codeModeDetails || isKernelScript || calls.length === 0))) {
		return [
			...top,
			...drawSource(code, isKernelScript ? COLLAPSED.kernelSourceLines : COLLAPSED.sourceLines, view),
			...drawCalls(row, { ...view, width: view.width - 2 }, drawers).map((line) => `  ${line}`),
			...drawOutcome(row, view),
		];
	}

	const lines = drawCalls(row, view, drawers);
	if (state === "failed") return [...lines, ...top, ...drawOutcome(row, view)];
	const callsSayItAll =
		state === "running" ? code !== "" && calls.some((call) => call.state === "running") : status === "completed";
	return calls.length > 0 && callsSayItAll && !isKernelScript ? lines : [...lines, ...top];
}

export function drawNotebookCall({ args, state, result }: ToolRow, view: RowView): string[] {
	const words = Object.values(args ?? {}).flat();
	const subject = view.theme.fg("accent", oneLine(words.filter(Boolean).join(" ")));
	return [
		...heading({ verb: "Notebook", subject, tone: state === "failed" ? "error" : "dim" }, view),
		...drawOutput(result ? resultText(result) : "", state === "failed", view),
	];
}
