/** Draws a cell as the calls that it made, and its source and output on request. */

import { highlightCode, type Theme, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { CodeModeToolDefinition } from "../../src/api/code-mode.ts";
import { untagNotifications } from "../../src/code-mode/notify.ts";
import { isBarePatch } from "../../src/code-mode/source.ts";
import { inert, oneLine, plural, resultText } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { previewPatch } from "../../src/patch/diff.ts";
import { PATCH_TOOL, patchText } from "../../src/patch/tool.ts";
import type { Host } from "../host/host.ts";
import { cachedLines, glyphs } from "../host/render.ts";
import { drawPatch } from "../patch/render.ts";
import { type CommandView, drawCommand, duration, fitBeside, type ShellDetails } from "../shell/render.ts";
import type { CellDetails, NestedCall } from "./entries.ts";

type Renderers = Required<Pick<ToolDefinition, "renderCall" | "renderResult">>;
type RenderContext = Parameters<Renderers["renderCall"]>[2];
type DrawNested = (call: NestedCall) => string[];
type FindAdapted = (name: string) => CodeModeToolDefinition | undefined;

const COLLAPSED = { calls: 8, source: 8, output: 5 };
const MAX_DRAWN_CHARACTERS = 50_000;
const HEADER = /^Script (\w+).*\nWall time ([\d.]+) seconds\nOutput:\n/;

const linesFor = (host: Host) => (draw: (width: number) => string[]) => cachedLines(draw, glyphs(host.settings()).more);

function heading(verb: string, subject: string, failed: boolean, view: CommandView, suffix = ""): string {
	const { theme, settings } = view;
	const mark = theme.fg(failed ? "error" : "dim", glyphs(settings).bullet);
	return fitBeside(`${mark} ${theme.fg("toolTitle", theme.bold(verb))} ${theme.fg("accent", subject)}`, suffix, view);
}

/** Indented lines, of which a collapsed row shows `room`. */
function block(
	text: string,
	room: number,
	lead: "bar" | "last",
	paint: (text: string) => string[],
	view: CommandView,
): string[] {
	const { theme, settings, expanded, width } = view;
	const all = inert(text.slice(0, MAX_DRAWN_CHARACTERS))
		.replace(/^\n+/, "")
		.trimEnd()
		.replaceAll("\t", "   ")
		.split("\n");
	if (all.join("") === "") return [];
	const skipped = expanded || all.length <= room + 1 ? 0 : all.length - room;
	const shown = all.slice(0, all.length - skipped).map((line) => (expanded ? line : line.slice(0, width * 2)));
	const lines = paint(shown.join("\n")).flatMap((line) =>
		expanded ? wrapTextWithAnsi(line, Math.max(10, width - 4)) : line,
	);
	if (skipped > 0) lines.push(theme.fg("dim", `${glyphs(settings).more} ${plural(skipped, "more line")}`));
	return lines.map(
		(line, at) => `  ${lead === "bar" || at === 0 ? theme.fg("dim", glyphs(settings)[lead]) : " "} ${line}`,
	);
}

function output(text: string, failed: boolean, view: CommandView): string[] {
	const paint = (shown: string) =>
		shown.split("\n").map((line) => view.theme.fg(failed ? "error" : "toolOutput", line));
	const { compactTools } = view.settings.ui;
	const hidden = !view.expanded && (compactTools === "minimal" || (compactTools === "on" && !failed));
	return hidden ? [] : block(text, COLLAPSED.output, "last", paint, view);
}

/** With the extension's own renderers. Undefined if it has none, or they fail. */
function drawAdapted(
	call: NestedCall,
	tool: CodeModeToolDefinition | undefined,
	view: CommandView,
	outer: RenderContext,
) {
	if (!tool?.renderCall) return undefined;
	const { theme, expanded, width } = view;
	const [isPartial, isError] = [call.state === "running", call.state === "failed"];
	const context = { ...outer, args: call.input, state: {}, lastComponent: undefined, isPartial, isError };
	const result = { content: [{ type: "text" as const, text: inert(call.text ?? "") }], details: call.details };
	try {
		const top = tool.renderCall(call.input, theme, context);
		const rest =
			call.text === undefined ? undefined : tool.renderResult?.(result, { expanded, isPartial }, theme, context);
		return [...top.render(width), ...(rest?.render(width) ?? output(call.text ?? "", isError, view))];
	} catch {
		return undefined;
	}
}

function drawCall(call: NestedCall, view: CommandView): string[] {
	const { name, input, state, text = "" } = call;
	const details = call.details as ShellDetails | undefined;
	const failed = state === "failed";
	if (name === "exec_command" || name === "write_stdin") {
		return drawCommand({ tool: name, args: input, text, details, state }, view);
	}
	if (name === PATCH_TOOL) {
		const files = details?.files ?? previewPatch(patchText(input) ?? "");
		return [...drawPatch(files, { ...view, state }), ...(failed ? output(text, true, view) : [])];
	}
	const renaming = view.settings.ui.toolRenaming;
	const viewed = renaming && name === "view_image" && isRecord(input) && String(input.path);
	const given = view.theme.fg("dim", oneLine(JSON.stringify(input)?.slice(0, 400) ?? ""));
	const called = renaming
		? [state === "running" ? "Calling" : "Called", `${oneLine(name)} ${given}`]
		: [oneLine(name), given];
	const [verb = "", subject = ""] = viewed ? ["Viewed", oneLine(viewed)] : called;
	return [heading(verb, subject, failed, view), ...output(text, failed, view)];
}

/** An `exec` or `wait` call, with as much of its result as there is. */
interface Row extends Partial<Omit<CellDetails, "status">> {
	code: string;
	/** The cell that `wait` asked for. */
	awaited: unknown;
	/** Unset until the call has returned. */
	outcome?: { status: CellDetails["status"]; seconds: number; printed: string };
}

function toRow({ args, isError }: RenderContext, text?: string, details?: Partial<CellDetails>): Row {
	const { code, cell_id } = isRecord(args) ? args : ({} as Record<string, unknown>);
	const row = { ...details, code: typeof code === "string" ? code : "", awaited: cell_id };
	if (text === undefined) return row;
	const [header = "", said = "completed", seconds = 0] = HEADER.exec(text) ?? [];
	const status = isError ? "failed" : (said as CellDetails["status"]);
	return {
		...row,
		outcome: { status, seconds: +seconds, printed: untagNotifications(text.slice(header.length)).join("\n") },
	};
}

function cellHeading({ code, awaited, cellId, outcome }: Row, withCode: boolean, view: CommandView): string {
	const { theme, settings } = view;
	const { status = "completed", seconds = 0 } = outcome ?? {};
	const [tool, doing, done] =
		awaited === undefined
			? ["exec", "Running", status === "running" ? "Started" : "Ran"]
			: ["wait", "Waiting for", "Waited for"];
	const verb = settings.ui.toolRenaming ? (outcome ? done : doing) : tool;
	const id = awaited ?? (status === "running" ? cellId : undefined) ?? "";
	const facts = [...(status === "completed" ? [] : [status]), ...(seconds >= 1 ? [duration(seconds)] : [])];
	const colour = status === "completed" ? "dim" : status === "failed" ? "error" : "warning";
	const suffix = facts.length > 0 ? theme.fg(colour, ` (${facts.join(", ")})`) : "";
	return heading(verb, oneLine(`cell ${id} ${withCode ? code.slice(0, 400) : ""}`), status === "failed", view, suffix);
}

function drawCalls({ calls = [], earlierCalls = 0 }: Row, view: CommandView, draw: DrawNested): string[] {
	const shown = view.expanded ? calls : calls.slice(-COLLAPSED.calls);
	const earlier = earlierCalls + calls.length - shown.length;
	const gap = view.theme.fg("dim", `${glyphs(view.settings).more} ${plural(earlier, "earlier call")}`);
	return [...(earlier > 0 ? [gap] : []), ...shown.flatMap(draw)];
}

/** Collapsed, a failed cell shows its error and not what it printed before. */
function drawOutcome({ outcome }: Row, view: CommandView): string[] {
	const { status, printed = "" } = outcome ?? {};
	if (status !== "failed") return output(printed, false, view);
	const parts = printed.split("Script error:\n");
	const error = output(parts.pop() ?? "", true, view);
	return view.expanded ? [...output(parts.join("Script error:\n"), false, view), ...error] : error;
}

function drawCell(row: Row, view: CommandView, drawNested: DrawNested): string[] {
	const { code, outcome } = row;
	const { expanded, settings } = view;
	const calls = drawCalls(row, view, drawNested);
	if (!outcome && calls.length === 0 && isBarePatch(code)) {
		return drawPatch(previewPatch(code), { ...view, state: "running" });
	}
	const minimal = !expanded && settings.ui.compactTools === "minimal";
	const top = cellHeading(row, minimal, view);
	if (expanded || (!minimal && (settings.ui.codeModeDetails || calls.length === 0))) {
		const source = block(code, COLLAPSED.source, "bar", (shown) => highlightCode(shown, "typescript"), view);
		return [top, ...source, ...calls.map((line) => `  ${line}`), ...drawOutcome(row, view)];
	}
	if (outcome?.status === "failed") return [...calls, top, ...drawOutcome(row, view)];
	return calls.length > 0 && (!outcome || outcome.status === "completed") ? calls : [...calls, top];
}

/** One component draws the whole row: the call's until a result arrives, then the result's. */
export function cellRenderers(host: Host, findAdapted: FindAdapted): Renderers {
	const lines = linesFor(host);
	function draw(theme: Theme, context: RenderContext, width: number, text?: string, details?: Partial<CellDetails>) {
		const view = { expanded: context.expanded, cwd: context.cwd, width, theme, settings: host.settings() };
		const inner = { ...view, width: width - 2 };
		const drawNested = (call: NestedCall) =>
			drawAdapted(call, findAdapted(call.name), inner, context) ?? drawCall(call, inner);
		return drawCell(toRow(context, text, details), view, drawNested);
	}
	return {
		renderCall: (_args, theme, context) =>
			lines((width) => (context.state.answered || !context.isPartial ? [] : draw(theme, context, width))),
		renderResult(result, { isPartial }, theme, context) {
			context.state.answered = true;
			const details = result.details as CellDetails | undefined;
			return lines((width) => draw(theme, context, width, isPartial ? undefined : resultText(result), details));
		},
	};
}

export function notebookRenderers(host: Host): Renderers {
	const lines = linesFor(host);
	const viewOf = (theme: Theme, { expanded }: RenderContext, width: number) => ({
		expanded,
		width,
		theme,
		settings: host.settings(),
	});
	return {
		renderCall: (args, theme, context) =>
			lines((width) => {
				const subject = oneLine(
					Object.values(args ?? {})
						.flat()
						.join(" "),
				);
				return [heading("Notebook", subject, context.isError, viewOf(theme, context, width))];
			}),
		renderResult: (result, _options, theme, context) =>
			lines((width) => output(resultText(result), context.isError, viewOf(theme, context, width))),
	};
}
