/**
 * The one way that our tools are drawn in the transcript: a heading, then indented lines, with no box around them.
 * A feature supplies a function from a call to its lines. Pi expands a row on Ctrl+O or a click.
 */
import type { AgentToolResult, Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { type Component, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { TSchema } from "typebox";
import { inert, plural } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { cachedLines, cutLine, glyphs } from "./render.ts";

/** Where and how a row is drawn. */
export interface RowView {
	expanded: boolean;
	width: number;
	theme: Theme;
	settings: Settings;
	cwd?: string;
}

export type RowState = "running" | "done" | "failed";

interface RowMemory {
	hasResult?: boolean;
	startedAt?: number;
	clock?: NodeJS.Timeout;
}

export type RowRenderers<Details = unknown> = Required<
	Pick<ToolDefinition<TSchema, Details, RowMemory>, "renderShell" | "renderCall" | "renderResult">
>;
type PiRenderContext = Parameters<RowRenderers["renderCall"]>[2];
/** Pi's context for a row, and the component that the row is being drawn into. */
export type RenderContext = PiRenderContext & { component: Component };

/** A tool call, with as much of its result as there is. */
export interface ToolRow<Details = unknown> {
	/** Incomplete while the model is still writing them. */
	args: unknown;
	state: RowState;
	/** While the call runs, its latest progress update, if it has sent one. */
	result?: AgentToolResult<Details>;
	/** How long the call has been running. A running row is drawn again each second. */
	runningSeconds: number;
	context: RenderContext;
}

const CLOCK_MS = 1000;

/** Spread the result into a tool's definition. `draw` returns the whole row; lines that are too long are cut. */
export function rowRenderers<Details = unknown>(
	settings: () => Settings,
	draw: (row: ToolRow<Details>, view: RowView) => string[],
): RowRenderers<Details> {
	function createRow(theme: Theme, context: PiRenderContext, result?: AgentToolResult<Details>): Component {
		const { args, isPartial, isError, expanded, cwd, state: memory } = context;
		keepClock(context);
		const component: Component = indented(settings, (width) => {
			// Pi draws the call's component above the result's. Only one of the two may show the row.
			if (!result && (memory.hasResult || !isPartial)) return [];
			const state = isPartial ? "running" : isError ? "failed" : "done";
			const runningSeconds = isPartial && memory.startedAt ? (performance.now() - memory.startedAt) / 1000 : 0;
			const view = { expanded, width, theme, settings: settings(), cwd };
			return draw({ args, state, result, runningSeconds, context: { ...context, component } }, view);
		});
		return component;
	}
	return {
		renderShell: "self",
		renderCall: (_args, theme, context) => createRow(theme, context),
		renderResult(result, _options, theme, context) {
			context.state.hasResult = true;
			return createRow(theme, context, result);
		},
	};
}

/** Asks Pi to draw a running row again in a second. Each drawing asks anew, so the clock stops with the call. */
function keepClock({ state: memory, isPartial, executionStarted, invalidate }: PiRenderContext): void {
	if (!isPartial || !executionStarted) return;
	memory.startedAt ??= performance.now();
	memory.clock ??= setTimeout(() => {
		memory.clock = undefined;
		invalidate();
	}, CLOCK_MS).unref();
}

/** Lines in the transcript's margin of one column. Use it for a row that belongs to no tool call. */
export function indented(settings: () => Settings, draw: (width: number) => string[]): Component {
	return cachedLines((width) => draw(Math.max(1, width - 2)).map((line) => ` ${line}`), glyphs(settings()).more);
}

/** Whether the user's settings keep this row to its heading. */
export function isHeadingOnly({ expanded, settings }: RowView): boolean {
	return !expanded && settings.ui.compactTools === "minimal";
}

export interface Heading {
	/** What happened, such as `Ran` or `Edited`. */
	verb: string;
	/** Replaces the verb when `ui.toolRenaming` is off. */
	tool?: string;
	/** Already made inert, and styled. */
	subject?: string;
	/** Already styled. It stays visible when the subject is cut. */
	suffix?: string;
	/** The bullet's colour. */
	tone?: "dim" | "success" | "error";
}

/** `• Verb subject (suffix)`: one line, or all that it needs when the row is expanded. */
export function heading({ verb, tool, subject = "", suffix = "", tone = "dim" }: Heading, view: RowView): string[] {
	const { theme, settings, expanded, width } = view;
	const title = theme.fg("toolTitle", theme.bold(inert(tool && !settings.ui.toolRenaming ? tool : verb)));
	const text = `${theme.fg(tone, glyphs(settings).bullet)} ${title} ${subject}`.trimEnd();
	if (expanded) return wrapTextWithAnsi(text + suffix, width);
	return [cutLine(text, Math.max(1, width - visibleWidth(suffix)), glyphs(settings).more) + suffix];
}

/** Hangs styled lines under a heading. They must fit in `innerWidth(view)`. */
export function underHeading(lines: string[], { theme, settings }: RowView): string[] {
	return lines.map((line, at) => `  ${at === 0 ? theme.fg("dim", glyphs(settings).last) : " "} ${line}`);
}

export function innerWidth({ width }: RowView): number {
	return Math.max(10, width - 4);
}

/** The line that stands for what a collapsed row leaves out, such as `… 12 more lines`. */
export function gapLine(count: number, noun: string, { theme, settings }: RowView): string {
	return theme.fg("dim", `${glyphs(settings).more} ${plural(count, noun)}`);
}

/** A script's raw output can be a megabyte. */
export const MAX_DRAWN_CHARACTERS = 50_000;

/** Untrusted text under a heading: its first `rows` lines while collapsed, else all of it. A failure is wrapped. */
export function preview(text: string, { rows, failed }: { rows: number; failed?: boolean }, view: RowView): string[] {
	const { expanded, theme, width } = view;
	const shown = inert(text.slice(0, MAX_DRAWN_CHARACTERS)).replace(/^\n+/, "").trimEnd();
	if (shown === "") return [];
	const all = shown.replaceAll("\t", "   ").split("\n");
	// A gap line in place of a single line would save nothing.
	const kept = expanded || all.length <= rows + 1 ? all : all.slice(0, rows);
	const lines = kept
		.map((line) => (expanded ? line : line.slice(0, width * 4)))
		.flatMap((line) => (expanded || failed ? wrapTextWithAnsi(line, innerWidth(view)) : line))
		.map((line) => theme.fg(failed ? "error" : "toolOutput", line));
	const gap = kept === all ? [] : [gapLine(all.length - kept.length, "more line", view)];
	return underHeading([...lines, ...gap], view);
}

/** `0.4s`, `12s`, `3m 5s`, `1h 2m`. */
export function duration(seconds: number): string {
	if (seconds < 60) return `${seconds < 10 ? +seconds.toFixed(1) : Math.floor(seconds)}s`;
	const minutes = Math.floor(seconds / 60);
	return minutes < 60 ? `${minutes}m ${Math.floor(seconds % 60)}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}
