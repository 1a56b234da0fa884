/** The transcript's rows for searches and generated images. All their text comes from the web or the model. */
import { readFileSync } from "node:fs";
import { sep } from "node:path";
import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Container, Image } from "@earendil-works/pi-tui";
import { ifPresent } from "../../src/common/files.ts";
import { oneLine, plural, resultText } from "../../src/common/text.ts";
import type { Settings } from "../../src/config/schema.ts";
import { type SearchActivity, standaloneActivity } from "../../src/hosted/activity.ts";
import { type HostedName, IMAGE_TOOL, SEARCH_TOOL } from "../../src/hosted/declare.ts";
import type { Host } from "../host/host.ts";
import {
	duration,
	heading,
	indented,
	isHeadingOnly,
	preview,
	type RowRenderers,
	type RowState,
	type RowView,
	rowRenderers,
	type ToolRow,
} from "../host/rows.ts";

export const SEARCH_ENTRY = "pi-codex-web-search";
export const IMAGE_ENTRY = "pi-codex-generated-image";

type Details = Partial<SearchActivity> & { path?: string; turnedOn?: boolean; error?: string };

const VERBS: Record<HostedName, Record<RowState | "turnedOn", string>> = {
	[SEARCH_TOOL]: {
		running: "Searching the web",
		done: "Searched the web",
		failed: "Web search failed",
		turnedOn: "Turned on web search",
	},
	[IMAGE_TOOL]: {
		running: "Generating an image",
		done: "Generated an image",
		failed: "Image generation failed",
		turnedOn: "Turned on image generation",
	},
};
const FAILURE_ROWS = 3;

function headingOf(
	tool: HostedName,
	state: RowState | "turnedOn",
	subject: string,
	note: string,
	view: RowView,
): string[] {
	const { theme } = view;
	return heading(
		{
			verb: VERBS[tool][state],
			tool,
			subject: theme.fg("accent", oneLine(subject)),
			suffix: note && theme.fg("dim", ` (${note})`),
			tone: state === "failed" ? "error" : "dim",
		},
		view,
	);
}

/** One line, which expands into the sources. */
function drawSearch({ queries, sources }: SearchActivity, view: RowView): string[] {
	const count = sources.length > 0 ? plural(sources.length, "source") : "";
	const list = sources.map(({ title, url }) => oneLine(title ? `${title} ${url}` : url)).join("\n");
	return [
		...headingOf(SEARCH_TOOL, "done", queries.join("; "), count, view),
		...(view.expanded ? preview(list, { rows: 0 }, view) : []),
	];
}

function drawImage(prompt: string, path: string, view: RowView): string[] {
	const { cwd = process.cwd() } = view;
	const shown = path.startsWith(cwd + sep) ? path.slice(cwd.length + 1) : path;
	return [
		...headingOf(IMAGE_TOOL, "done", prompt, "", view),
		...(isHeadingOnly(view) ? [] : preview(oneLine(shown), { rows: 1 }, view)),
	];
}

function drawCall(
	tool: HostedName,
	{ args, state, result, runningSeconds }: ToolRow<Details>,
	view: RowView,
): string[] {
	const { queries = [], sources, path, turnedOn, error } = result?.details ?? {};
	const asked =
		tool === SEARCH_TOOL ? standaloneActivity(Object(args)).queries.join("; ") : String(Object(args).prompt ?? "");
	if (state === "running")
		return headingOf(tool, state, asked, runningSeconds >= 1 ? duration(Math.floor(runningSeconds)) : "", view);
	if (state === "failed") {
		// The text also advises the model, so a collapsed row shows the cause alone.
		const text = result ? resultText(result) : "";
		const cause = preview(view.expanded ? text : (error ?? text), { rows: FAILURE_ROWS, failed: true }, view);
		return [...headingOf(tool, state, asked, "", view), ...(isHeadingOnly(view) ? [] : cause)];
	}
	if (sources) return drawSearch({ queries, sources }, view);
	return path ? drawImage(asked, path, view) : headingOf(tool, turnedOn ? "turnedOn" : state, asked, "", view);
}

export function toolRenderers(tool: HostedName, settings: () => Settings): RowRenderers {
	return rowRenderers(settings, (row, view) => drawCall(tool, row as ToolRow<Details>, view));
}

/** For what the provider ran itself, which has no tool call to draw on. */
export function registerEntryRows({ pi, settings }: Host): void {
	const row = (draw: (view: RowView) => string[], expanded: boolean, theme: Theme): Component =>
		indented(settings, (width) => draw({ expanded, width, theme, settings: settings() }));

	pi.registerEntryRenderer<SearchActivity>(
		SEARCH_ENTRY,
		({ data }, { expanded }, theme) => data && row((view) => drawSearch(data, view), expanded, theme),
	);
	pi.registerEntryRenderer<{ path: string; prompt: string }>(IMAGE_ENTRY, ({ data: details }, { expanded }, theme) => {
		if (!details) return undefined;
		const box = new Container();
		box.addChild(row((view) => drawImage(details.prompt, details.path, view), expanded, theme));
		const data =
			pi.getSettings().terminal?.showImages !== false && ifPresent(() => readFileSync(details.path, "base64"));
		if (data)
			box.addChild(
				new Image(data, "image/png", { fallbackColor: (text) => ` ${theme.fg("dim", text)}` }, { maxWidthCells: 60 }),
			);
		return box;
	});
}
