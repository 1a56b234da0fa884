/** Draws one tool call that a cell made, as nearly as possible like a call by the model itself. */
import type { CodeModeToolDefinition } from "../../src/api/code-mode.ts";
import type { NestedCall } from "../../src/code-mode/entries.ts";
import { inert, oneLine } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { VIEW_TOOL } from "../../src/image/detail.ts";
import { previewPatch } from "../../src/patch/diff.ts";
import { splitFailure } from "../../src/patch/errors.ts";
import { PATCH_TOOL, patchText } from "../../src/patch/tool.ts";
import type { ShellDetails } from "../../src/shell/result.ts";
import { heading, preview, type RenderContext, type RowView } from "../host/rows.ts";
import type { Patcher } from "../patch/index.ts";
import type { ShellService } from "../shell/index.ts";

/** How other features and extensions draw their tools. */
export interface NestedDrawers {
	drawCommand: ShellService["drawCommand"];
	drawPatch: Patcher["draw"];
	findAdapted(name: string): CodeModeToolDefinition | undefined;
}

const PREVIEW_LINES = 5;

/** Text under a heading, unless `ui.compactTools` hides it. */
export function drawOutput(text: string, failed: boolean, view: RowView): string[] {
	const { compactTools } = view.settings.ui;
	const hidden = !view.expanded && (compactTools === "minimal" || (compactTools === "on" && !failed));
	return hidden ? [] : preview(text, { rows: PREVIEW_LINES, failed }, view);
}

/** Uses the extension's own renderers. Undefined if it has none, or they fail. */
function drawAdapted(call: NestedCall, tool: CodeModeToolDefinition | undefined, outer: RenderContext, view: RowView) {
	if (!tool?.renderCall) return undefined;
	const { theme, expanded, width } = view;
	const [isPartial, isError] = [call.state === "running", call.state === "failed"];
	const context = { ...outer, args: call.input, state: {}, lastComponent: undefined, isPartial, isError };
	const result = { content: [{ type: "text" as const, text: inert(call.text ?? "") }], details: call.details };
	try {
		const top = tool.renderCall(call.input, theme, context);
		const rest =
			call.text === undefined ? undefined : tool.renderResult?.(result, { expanded, isPartial }, theme, context);
		return [...top.render(width), ...(rest?.render(width) ?? drawOutput(call.text ?? "", isError, view))];
	} catch {
		return undefined;
	}
}

function drawGeneric({ name, input, state, text = "" }: NestedCall, view: RowView): string[] {
	const { theme, settings } = view;
	const given = theme.fg("dim", oneLine(JSON.stringify(input)?.slice(0, 400) ?? ""));
	let title = { verb: oneLine(name), subject: given };
	if (settings.ui.toolRenaming && name === VIEW_TOOL && isRecord(input)) {
		title = { verb: "Viewed", subject: theme.fg("accent", oneLine(String(input.path))) };
	} else if (settings.ui.toolRenaming) {
		title = {
			verb: state === "running" ? "Calling" : "Called",
			subject: `${theme.fg("accent", oneLine(name))} ${given}`,
		};
	}
	const failed = state === "failed";
	return [...heading({ ...title, tone: failed ? "error" : "dim" }, view), ...drawOutput(text, failed, view)];
}

/** `context` is that of the cell's row. */
export function drawNestedCall(
	call: NestedCall,
	context: RenderContext,
	view: RowView,
	drawers: NestedDrawers,
): string[] {
	const { name, input, state, text = "", startedAt } = call;
	const details = call.details as ShellDetails | undefined;
	if (name === "exec_command" || name === "write_stdin") {
		// The row of a cell that has yielded is never drawn again, so its open calls get no clock.
		const runningSeconds = context.isPartial && startedAt ? (Date.now() - startedAt) / 1000 : 0;
		return drawers.drawCommand({ tool: name, args: input, text, details, state, runningSeconds, context }, view);
	}
	if (name === PATCH_TOOL) {
		const files = details?.files ?? previewPatch(patchText(input) ?? "");
		const failure = view.expanded ? text : splitFailure(text).cause.join("\n");
		return [
			...drawers.drawPatch(files, { ...view, state }, context),
			...(state === "failed" ? drawOutput(failure, true, view) : []),
		];
	}
	return drawAdapted(call, drawers.findAdapted(name), context, view) ?? drawGeneric(call, view);
}
