/** Draws cells, the `notebook` tool and the messages that tell the model about them. */
import { contentText } from "@earendil-works/pi-ai";
import { type ExtensionAPI, highlightCode } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import {
	type AnnouncementDetails,
	type CellDetails,
	INVENTORY_MESSAGE,
	STATUS_MESSAGE,
} from "../../src/code-mode/entries.ts";
import { untagNotifications } from "../../src/code-mode/notify.ts";
import { isBarePatch } from "../../src/code-mode/source.ts";
import { inert, oneLine, resultText } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { previewPatch } from "../../src/patch/diff.ts";
import type { Host } from "../host/host.ts";
import { glyphs, notice } from "../host/render.ts";
import {
	duration,
	gapLine,
	heading,
	innerWidth,
	isHeadingOnly,
	MAX_DRAWN_CHARACTERS,
	type RowView,
	rowRenderers,
	type ToolRow,
} from "../host/rows.ts";
import { drawNestedCall, drawOutput, type NestedDrawers } from "./render-calls.ts";

type CellRow = ToolRow<Partial<CellDetails> | undefined>;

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
	return [...(view.expanded || !error ? drawOutput(output, false, view) : []), ...drawOutput(error, true, view)];
}

/** A cell is drawn in full, with source and output, or else as just the calls that it made. */
function drawCell(row: CellRow, view: RowView, drawers: NestedDrawers, kernelIsOn: boolean): string[] {
	const { state, result } = row;
	const { calls = [], status, source = "", inKernel } = result?.details ?? {};
	const given = argumentsOf(row).code;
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

export function cellRenderers(host: Host, drawers: NestedDrawers) {
	return rowRenderers(host.settings, (row, view) =>
		drawCell(row as CellRow, view, drawers, host.profile().mode === "notebook"),
	);
}

export function notebookRenderers(host: Host) {
	return rowRenderers(host.settings, ({ args, state, result }, view) => {
		const words = Object.values(args ?? {}).flat();
		const subject = view.theme.fg("accent", oneLine(words.filter(Boolean).join(" ")));
		return [
			...heading({ verb: "Notebook", subject, tone: state === "failed" ? "error" : "dim" }, view),
			...drawOutput(result ? resultText(result) : "", state === "failed", view),
		];
	});
}

/** The messages instruct the model. A person gets a line that says what they are about. */
function describeAnnouncement({ digests, cells, notebookSession }: Partial<AnnouncementDetails>): string {
	const namesWhere = (present: boolean) =>
		Object.keys(digests ?? {})
			.filter((name) => Boolean(digests?.[name]) === present)
			.join(", ");
	return [
		namesWhere(true) && `Cells can call ${namesWhere(true)}.`,
		namesWhere(false) && `No longer available: ${namesWhere(false)}.`,
		notebookSession && "The model was given the Notebook's status.",
		cells && `The model was reminded of the cells that it has not read: ${cells.join(", ")}.`,
	]
		.filter(Boolean)
		.join("\n");
}

export function registerAnnouncementRenderers(pi: ExtensionAPI): void {
	for (const customType of [INVENTORY_MESSAGE, STATUS_MESSAGE]) {
		pi.registerMessageRenderer<AnnouncementDetails>(customType, ({ content, details }, { expanded }, theme) => {
			// The status alone reads well as it is.
			if (customType === STATUS_MESSAGE && !details?.cells)
				return notice("Status", contentText(content), expanded, theme);
			return notice(details?.digests ? "Tools" : "Cells", describeAnnouncement(details ?? {}), expanded, theme);
		});
	}
}
