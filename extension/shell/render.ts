/** Draws commands: as tool rows, inside cells, and when they end in the background. */
import type { Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { TSchema } from "typebox";
import { inert, plural } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import type { Settings } from "../../src/config/schema.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { resultText } from "../../src/patch/tool.ts";
import { clean } from "../../src/shell/clean.ts";
import { parseResult } from "../../src/shell/result.ts";
import { type Look, summarize } from "../../src/shell/summary.ts";
import type { Host } from "../host/host.ts";
import { cachedLines, glyphs, notice } from "../host/render.ts";
import { drawPatch } from "../patch/render.ts";
import { normalizeArgs } from "./parameters.ts";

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

export interface CommandView {
	expanded: boolean;
	width: number;
	theme: Theme;
	settings: Settings;
}

type Outcome = ReturnType<typeof parseResult>;
interface Heading {
	verb: string;
	subject: string;
	/** The lines under it: the rest of a script, or the steps of a look around. */
	more: string[];
	/** The start of the output matters more than its end. */
	looks?: boolean;
}

const PREVIEW_LINES = { run: 5, look: 3, script: 2 };
/** A script's raw output can be a megabyte. */
const MAX_DRAWN_CHARACTERS = 50_000;

export const oneLine = (text: string) => inert(text).replace(/\s+/g, " ").trim();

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

	const { verb, subject, more, looks } = heading(call, view);
	const failed = call.state === "failed" || Boolean(outcome.exitCode);
	const mark = theme.fg(failed ? "error" : outcome.exitCode === 0 ? "success" : "dim", glyphs(settings).bullet);
	const title = `${mark} ${theme.fg("toolTitle", theme.bold(verb))} ${subject}`;
	const status = statusOf(call, outcome, theme);
	if (!expanded && settings.ui.compactTools === "minimal") return [fitBeside(title, status, view)];

	const top = expanded
		? [title + status, ...more].flatMap((line) => wrapTextWithAnsi(line, width))
		: [fitBeside(title, status, view), ...more];
	const hidden = !expanded && settings.ui.compactTools === "on" && call.state !== "failed";
	return [...top, ...(hidden ? [] : outputLines(outcome, call.state, Boolean(looks), view)), ...diff];
}

function heading({ tool, args, details, state }: CommandCall, view: CommandView): Heading {
	const { theme, settings, expanded } = view;
	const given = normalizeArgs(args);
	const field = (name: string) => String((isRecord(given) && given[name]) || "");
	const named = (running: string, done: string) =>
		!settings.ui.toolRenaming ? tool : state === "running" ? running : done;
	const accent = (text: string) => theme.fg("accent", text);

	if (tool === "write_stdin") {
		const session = accent(oneLine(details?.command ?? `session ${field("session_id")}`));
		if (!field("chars")) return { verb: named("Waiting for", "Waited for"), subject: session, more: [] };
		const typed = inert(JSON.stringify(field("chars").slice(0, expanded ? undefined : 200))).replace(
			/\\u00([01][\da-f])/g,
			caret,
		);
		return { verb: named("Typing", "Typed"), subject: `${typed} ${theme.fg("dim", "into")} ${session}`, more: [] };
	}

	const command = field("cmd").trim();
	const where = field("workdir") && field("workdir") !== "." ? theme.fg("dim", ` in ${oneLine(field("workdir"))}`) : "";
	const { bar, branch, last, more } = glyphs(settings);
	const barred = (text: string) => `  ${theme.fg("dim", bar)} ${text}`;
	const looks = settings.ui.toolRenaming ? summarize(command) : undefined;
	if (looks) {
		const source = expanded
			? inert(command)
					.split("\n")
					.map((line) => barred(theme.fg("dim", line)))
			: [];
		const [only] = looks.length === 1 ? looks : [];
		if (only) return { verb: only.verb, subject: lookSubject(only, theme), more: source, looks: true };
		const steps = looks.map((look) => `${look.verb} ${lookSubject(look, theme)}`);
		if (!expanded && settings.ui.compactTools === "minimal")
			return { verb: "Explored", subject: steps.join("; "), more: [] };
		const tree = steps.map((step, at) => `  ${theme.fg("dim", at === steps.length - 1 ? last : branch)} ${step}`);
		return { verb: named("Exploring", "Explored"), subject: where.trim(), more: [...tree, ...source], looks: true };
	}

	const [first = "", ...rest] = command.split("\n");
	const room = expanded ? rest.length : settings.ui.compactTools === "minimal" ? 0 : PREVIEW_LINES.script;
	const shown = rest.slice(0, room).map((line) => barred(accent(inert(line))));
	const gap = rest.length > room ? theme.fg("dim", `${more} ${plural(rest.length - room, "more line")}`) : "";
	const subject = accent(inert(first)) + where + (gap && room === 0 ? ` ${gap}` : "");
	return { verb: named("Running", "Ran"), subject, more: gap ? [...shown, barred(gap)] : shown };
}

function caret(_escape: string, hex: string): string {
	return `^${String.fromCharCode(64 + Number.parseInt(hex, 16))}`;
}

function lookSubject({ query, paths }: Look, theme: Theme): string {
	const where = theme.fg("accent", oneLine(paths.join(", ")) || ".");
	if (query === undefined) return where;
	return theme.fg("accent", oneLine(query)) + (paths.length > 0 ? ` ${theme.fg("dim", "in")} ${where}` : "");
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
	// Pi's cut ends with a full reset, which would also end the row's background.
	return (
		truncateToWidth(text, Math.max(1, width - visibleWidth(suffix)), glyphs(settings).more).replaceAll(
			"\x1b[0m",
			"\x1b[22;39m",
		) + suffix
	);
}

function outputLines(
	{ output, file }: Outcome,
	state: CommandCall["state"],
	fromTop: boolean,
	view: CommandView,
): string[] {
	const { expanded, theme, settings, width } = view;
	const { last, more } = glyphs(settings);
	const text = inert(clean(fromTop ? output.slice(0, MAX_DRAWN_CHARACTERS) : output.slice(-MAX_DRAWN_CHARACTERS)));
	if (text.trim() === "") return [];
	const all = text.trimEnd().replaceAll("\t", "   ").split("\n");
	const room = expanded ? all.length : PREVIEW_LINES[fromTop ? "look" : "run"];
	const skipped = all.length > room + 1 ? all.length - room : 0;
	const atTop = fromTop || state === "failed";
	const shown = (atTop ? all.slice(0, all.length - skipped) : all.slice(skipped))
		.flatMap((line) =>
			expanded || state === "failed" ? wrapTextWithAnsi(line, Math.max(10, width - 4)) : line.slice(0, width * 4),
		)
		.map((line) => theme.fg(state === "failed" ? "error" : "toolOutput", line));
	// While it runs, only the latest output is known, so there is no count to give.
	const gap =
		skipped > 0 && state !== "running"
			? [theme.fg("dim", `${more} ${plural(skipped, atTop ? "more line" : "earlier line")}`)]
			: [];
	const saved = expanded && file ? [theme.fg("dim", `Full output: ${inert(file)}`)] : [];
	return [...(atTop ? [...shown, ...gap] : [...gap, ...shown]), ...saved].map(
		(line, at) => `  ${at === 0 ? theme.fg("dim", last) : " "} ${line}`,
	);
}

/** One component draws the whole row: the call's until a result arrives, then the result's. */
export function commandRenderers(
	tool: CommandCall["tool"],
	settings: () => Settings,
): Pick<ToolDefinition<TSchema, ShellDetails, { answered?: boolean }>, "renderCall" | "renderResult"> {
	return {
		renderCall: (args, theme, { expanded, state, isPartial }) =>
			cachedLines((width) =>
				state.answered || !isPartial
					? []
					: drawCommand({ tool, args, state: "running" }, { expanded, width, theme, settings: settings() }),
			),
		renderResult({ content, details }, { expanded, isPartial }, theme, context) {
			context.state.answered = true;
			const state = isPartial ? "running" : context.isError ? "failed" : "done";
			const call = { tool, args: context.args, text: resultText({ content }), details, state } as const;
			return cachedLines((width) => drawCommand(call, { expanded, width, theme, settings: settings() }));
		},
	};
}

export function registerExitNotice({ pi }: Host): void {
	pi.registerMessageRenderer<ExitDetails>(EXIT_MESSAGE, ({ details }, { expanded }, theme) => {
		if (!details) return undefined;
		const { id, command, exitCode, cause, recent } = details;
		const body = [oneLine(command), cause, expanded && recent].filter(Boolean).join("\n");
		return notice(`Session ${id} exited with code ${exitCode}`, body, expanded, theme);
	});
}
