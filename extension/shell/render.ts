/** Draws commands: as tool rows, inside cells, and when they end in the background. */

import type { Theme } from "@earendil-works/pi-coding-agent";
import { visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert, plural } from "../../src/common/text.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { clean } from "../../src/shell/clean.ts";
import { parseResult } from "../../src/shell/result.ts";
import { withoutWarning } from "../../src/shell/truncate.ts";
import { cutLine, glyphs } from "../host/render.ts";
import { drawPatch } from "../patch/render.ts";
import { type CommandView, execHeading, isMinimal, writeHeading } from "./heading.ts";

export type { CommandView };

export const EXIT_MESSAGE = "pi-codex-shell-exit";

export interface ShellDetails {
	/** The command that `write_stdin` spoke to. */
	command?: string;
	/** What the command changed through `apply_patch`. */
	files?: FileDiff[];
}

export interface ExitDetails {
	id: number;
	command: string;
	exitCode: number;
	recent: string;
	cause: string | undefined;
}

export interface CommandCall {
	tool: "exec_command" | "write_stdin";
	args: unknown;
	/** The result's text, or the latest output while it runs. */
	text?: string;
	details?: ShellDetails;
	state: "running" | "done" | "failed";
}

type Outcome = ReturnType<typeof parseResult>;

const PREVIEW_LINES = { end: 5, start: 3 };
/** A script's raw output can be a megabyte. */
const MAX_DRAWN_CHARACTERS = 50_000;

export function duration(seconds: number): string {
	if (seconds < 60) return `${seconds < 10 ? +seconds.toFixed(1) : Math.floor(seconds)}s`;
	const minutes = Math.floor(seconds / 60);
	return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** A heading, then as much output as the settings ask for. Wrap the lines in `cachedLines`. */
export function drawCommand(call: CommandCall, view: CommandView): string[] {
	const { expanded, theme, settings, width } = view;
	const outcome = parseResult(call.text ?? "");
	const files = call.details?.files;
	const diff = files ? drawPatch(files, { ...view, state: "done" }) : [];
	const onlyPatched = files && call.state === "done" && (outcome.exitCode ?? outcome.sessionId) === undefined;
	if (onlyPatched) return diff;

	const { tool, args, state } = call;
	const { verb, subject, more, preview } =
		tool === "write_stdin" ? writeHeading(args, call.details?.command, view) : execHeading(args, view);
	const said = state === "running" ? verb.running : (outcome.sessionId && verb.background) || verb.done;
	const foundNothing = verb.done === "Search" && outcome.exitCode === 1 && outcome.output === "";
	const failed = state === "failed" || (Boolean(outcome.exitCode) && !foundNothing);
	const mark = theme.fg(failed ? "error" : outcome.exitCode === 0 ? "success" : "dim", glyphs(settings).bullet);
	const title =
		`${mark} ${theme.fg("toolTitle", theme.bold(settings.ui.toolRenaming ? said : tool))} ${subject}`.trimEnd();
	const status = foundNothing ? theme.fg("dim", " (no matches)") : statusOf(call, outcome, theme);
	if (isMinimal(view)) return [fitBeside(title, status, view)];

	const shows =
		expanded || state === "failed" || (settings.ui.compactTools === "off" && (failed || preview !== "none"));
	const output = shows ? outputLines(outcome, state, state === "failed" || (preview === "start" && !failed), view) : [];
	if (expanded)
		return [...[title + status, ...more].flatMap((line) => wrapTextWithAnsi(line, width)), ...output, ...diff];
	return [
		fitBeside(title, status, view),
		...[...more, ...output].map((line) => cutLine(line, width, glyphs(settings).more)),
		...diff,
	];
}

function statusOf({ state }: CommandCall, { exitCode, sessionId, seconds = 0 }: Outcome, theme: Theme): string {
	const parts = [
		state === "failed" && theme.fg("error", "failed"),
		exitCode && theme.fg("error", `exit ${exitCode}`),
		sessionId && theme.fg("warning", `session ${sessionId}`),
		seconds >= 1 && theme.fg("dim", duration(seconds)),
	].filter(Boolean);
	return parts.length > 0 ? ` ${theme.fg("dim", "(")}${parts.join(theme.fg("dim", ", "))}${theme.fg("dim", ")")}` : "";
}

/** Cuts `text` so that `suffix` always shows. */
export function fitBeside(
	text: string,
	suffix: string,
	{ width, settings }: Pick<CommandView, "width" | "settings">,
): string {
	return cutLine(text, Math.max(1, width - visibleWidth(suffix)), glyphs(settings).more) + suffix;
}

function outputLines(
	{ output, file }: Outcome,
	state: CommandCall["state"],
	atTop: boolean,
	view: CommandView,
): string[] {
	const { expanded, theme, settings, width } = view;
	const { last, more } = glyphs(settings);
	const inner = Math.max(10, width - 4);
	const { body, lines } = withoutWarning(output);
	const part = atTop ? body.slice(0, MAX_DRAWN_CHARACTERS) : body.slice(-MAX_DRAWN_CHARACTERS);
	const text = inert(clean(part)).trimEnd();
	if (text === "") return [];
	const all = text.replaceAll("\t", "   ").split("\n");
	const room = PREVIEW_LINES[atTop ? "start" : "end"];
	const kept = expanded || all.length <= room + 1 ? all : atTop ? all.slice(0, room) : all.slice(-room);
	const shown = kept
		.flatMap((line) => (expanded || state === "failed" ? wrapTextWithAnsi(line, inner) : line.slice(0, width * 4)))
		.map((line) => theme.fg(state === "failed" ? "error" : "toolOutput", line));

	const noun = atTop ? "more line" : "earlier line";
	const total = part === output ? all.length : lines;
	const hidden = total ? plural(total - kept.length, noun) : `${noun}s`;
	// While it runs, only the latest output is known, so there is no count to give.
	const hides = state !== "running" && (kept !== all || part !== body) && total !== kept.length;
	const gap = hides ? [theme.fg("dim", `${more} ${hidden}`)] : [];
	const saved = expanded && file ? wrapTextWithAnsi(theme.fg("dim", `Full output: ${inert(file)}`), inner) : [];
	return [...(atTop ? [...shown, ...gap] : [...gap, ...shown]), ...saved].map(
		(line, at) => `  ${at === 0 ? theme.fg("dim", last) : " "} ${line}`,
	);
}
