/** Draws a call of `exec_command` or `write_stdin`, as a row of its own or inside a cell's. */
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert } from "../../src/common/text.ts";
import type { readable } from "../../src/shell/clean.ts";
import { failureLines } from "../../src/shell/failure-lines.ts";
import { readResult, type ShellDetails } from "../../src/shell/result.ts";
import { withoutWarning } from "../../src/shell/truncate.ts";
import { cutLine, glyphs } from "../host/render.ts";
import {
	duration,
	gapLine,
	heading,
	innerWidth,
	isHeadingOnly,
	MAX_DRAWN_CHARACTERS,
	preview,
	type RenderContext,
	type RowState,
	type RowView,
	underHeading,
} from "../host/rows.ts";
import type { Patcher } from "../patch/index.ts";
import { patchFailure, runsPatch, stepErrors } from "./row-errors.ts";
import { execTitle, type Title, writeTitle } from "./title.ts";

export interface CommandRow {
	tool: "exec_command" | "write_stdin";
	args: unknown;
	state: RowState;
	/** The result's text, or the latest output while the call runs. */
	text?: string;
	details?: ShellDetails;
	/** How long the call has been running. */
	runningSeconds?: number;
	context: RenderContext;
}

type Outcome = ReturnType<typeof readResult>;

const PREVIEW_LINES = 5;

/** Loaded for the first output that may hold redraws. Most is plain, because the engine cleans what the model reads. */
let makeReadable: typeof readable | undefined;

export function drawCommandRow(row: CommandRow, view: RowView, drawPatch: Patcher["draw"]): string[] {
	const { tool, args, state, text = "", details } = row;
	const outcome = state === "running" ? { ...details, output: text } : readResult(text, details);
	const diff = outcome.files ? drawPatch(outcome.files, { ...view, state: "done" }, row.context) : [];
	// A patch that was applied without a shell, and a call that was refused, have neither of these.
	const startedNoShell = (outcome.exitCode ?? outcome.sessionId) === undefined;
	if (outcome.files && state === "done" && startedNoShell) return diff;

	const title = tool === "write_stdin" ? writeTitle(args, outcome.command, view) : execTitle(args, view);
	const foundNothing = title.verb.done === "Search" && outcome.exitCode === 1 && outcome.output === "";
	const errors = state === "done" ? stepErrors(title, outcome.output, view.cwd) : [];
	const failed =
		state === "failed" || errors.length > 0 || (Boolean(outcome.exitCode) && !foundNothing && !title.stops);
	const refused = state === "failed" && startedNoShell && !outcome.mayHaveRun && title.verb.refused;
	const finalVerb = refused || (outcome.sessionId && title.verb.background) || title.verb.done;
	const verb = state === "running" ? title.verb.running : finalVerb;
	const tone = failed ? "error" : outcome.exitCode === undefined ? "dim" : "success";
	const suffix = foundNothing
		? view.theme.fg("dim", " (no matches)")
		: statusSuffix(row, title.stops ? { ...outcome, exitCode: 0 } : outcome, errors, view);
	const top = heading({ verb, tool, subject: title.subject, suffix, tone }, view);
	if (isHeadingOnly(view)) return top;

	const furtherAccesses = ((!refused && title.furtherAccesses) || []).flatMap((access) =>
		heading({ ...access, tone }, view),
	);
	const source = title.source.flatMap((line) => (view.expanded ? wrapTextWithAnsi(line, view.width) : line));
	const showsErrors = errors.length > 0 && !view.expanded && view.settings.ui.compactTools === "off";
	const below = showsErrors
		? preview(errors.join("\n"), { rows: PREVIEW_LINES, failed }, view)
		: body(row, title, outcome, failed, view);
	const lines = [...top, ...furtherAccesses, ...source, ...below];
	return [...lines.map((line) => cutLine(line, view.width, glyphs(view.settings).more)), ...diff];
}

/** Such as ` (exit 2, 1.4s)`. */
function statusSuffix(
	{ state, runningSeconds = 0 }: CommandRow,
	outcome: Outcome,
	errors: string[],
	{ theme }: RowView,
): string {
	const { exitCode, sessionId, status, longestWaitSeconds } = outcome;
	const seconds = state === "running" ? Math.floor(runningSeconds) : (outcome.seconds ?? 0);
	const limit = state === "running" && longestWaitSeconds ? ` of up to ${duration(longestWaitSeconds)}` : "";
	const parts = [
		state === "failed" && theme.fg("error", "failed"),
		errors.length > 0 && !exitCode && theme.fg("error", "a step failed"),
		status && theme.fg("warning", inert(status)),
		exitCode && theme.fg("error", `exit ${exitCode}`),
		sessionId && theme.fg("warning", `session ${sessionId}`),
		seconds >= 1 && theme.fg("dim", duration(seconds) + limit),
	].filter(Boolean);
	return parts.length > 0 ? ` ${theme.fg("dim", "(")}${parts.join(theme.fg("dim", ", "))}${theme.fg("dim", ")")}` : "";
}

function body(
	{ state, context }: CommandRow,
	title: Title,
	outcome: Outcome,
	failed: boolean,
	view: RowView,
): string[] {
	if (state === "failed") {
		const isPatchFailure = !outcome.error && runsPatch(title) && !view.expanded;
		const cause = isPatchFailure ? patchFailure(outcome.output, view.cwd).join("\n") : outcome.error;
		return preview(cause ?? outcome.output, { rows: PREVIEW_LINES, failed }, view);
	}
	const previews = view.settings.ui.compactTools === "off" && (failed || !title.furtherAccesses);
	if (!view.expanded && !previews) return [];

	const { body: output, lines: totalLines } = withoutWarning(outcome.output);
	const drawn = output.slice(-MAX_DRAWN_CHARACTERS);
	const text = inert(foldRedraws(drawn, context).replace(/\r+\n?/g, "\n"))
		.trimEnd()
		.replaceAll("\t", "   ");
	if (text === "") return [];
	const all = text.split("\n");
	const kept = view.expanded ? [...all.keys()] : previewIndexes(all, failed, outcome);
	const shown = kept
		.map((at) => all[at] ?? "")
		.flatMap((line) => (view.expanded ? wrapTextWithAnsi(line, innerWidth(view)) : line.slice(0, view.width * 4)))
		.map((line) => view.theme.fg("toolOutput", line));
	// While the call runs, only the latest output is known, so there are no lines to count.
	if (state === "running") return underHeading(shown, view);

	const notDrawn = drawn === outcome.output ? 0 : Math.max(0, (totalLines ?? 0) - all.length);
	const [earlier, later] = [notDrawn + (kept[0] ?? 0), all.length - 1 - (kept.at(-1) ?? 0)];
	const saved = view.expanded && outcome.file ? view.theme.fg("dim", `Full output: ${inert(outcome.file)}`) : undefined;
	const lines = [
		...(earlier > 0 ? [gapLine(earlier, view.expanded ? "omitted line" : "earlier line", view)] : []),
		...shown,
		...(later > 0 ? [gapLine(later, "more line", view)] : []),
		...(saved ? wrapTextWithAnsi(saved, innerWidth(view)) : []),
	];
	return underHeading(lines, view);
}

/** The output with each progress bar at its last state. Until the code for that has loaded, it is returned as it is. */
function foldRedraws(output: string, { invalidate }: RenderContext): string {
	if (!["\r", "\b", "\x1b"].some((character) => output.includes(character))) return output;
	if (makeReadable) return makeReadable(output).text;
	import("../../src/shell/clean.ts")
		.then((module) => {
			makeReadable = module.readable;
			invalidate();
		})
		.catch(() => {});
	return output;
}

/** Which lines a collapsed row shows. */
function previewIndexes(lines: string[], failed: boolean, { isScreen }: Outcome): number[] {
	// A gap line in place of a single line would save nothing.
	if (lines.length <= PREVIEW_LINES + 1) return [...lines.keys()];
	if (isScreen) return [...Array(PREVIEW_LINES).keys()];
	return failed ? failureLines(lines, PREVIEW_LINES) : [...lines.keys()].slice(-PREVIEW_LINES);
}
