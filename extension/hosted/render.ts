/** Cards for searches and generated images. All their text comes from the web or the model. */

import { readFileSync } from "node:fs";
import { sep } from "node:path";
import type { Theme, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { type Component, Container, Image, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { ifPresent } from "../../src/common/files.ts";
import { inert, plural, resultText } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import type { Settings } from "../../src/config/schema.ts";
import { type SearchActivity, standaloneActivity } from "../../src/hosted/activity.ts";
import { type HostedName, IMAGE_TOOL, SEARCH_TOOL } from "../../src/hosted/declare.ts";
import type { Host } from "../host/host.ts";
import { cachedLines, glyphs } from "../host/render.ts";

export const SEARCH_ENTRY = "pi-codex-web-search";
export const IMAGE_ENTRY = "pi-codex-generated-image";

interface Card {
	tool: HostedName;
	subject: string;
	rows: string[];
	state?: "running" | "failed";
}

const COLLAPSED_ROWS = 3;
const TITLES = {
	[SEARCH_TOOL]: { running: "Searching the web", done: "Searched the web", failed: "Web search failed" },
	[IMAGE_TOOL]: { running: "Generating an image", done: "Generated an image", failed: "Image generation failed" },
};

function drawCard(
	{ tool, subject, rows, state }: Card,
	expanded: boolean,
	theme: Theme,
	settings: Settings,
	width: number,
): string[] {
	const { bullet, branch, last, bar, more } = glyphs(settings);
	const flat = (text: string) => inert(text).replace(/\s+/g, " ");
	const failed = state === "failed";
	const title = theme.fg("toolTitle", theme.bold(settings.ui.toolRenaming ? TITLES[tool][state ?? "done"] : tool));
	const heading = `${theme.fg(failed ? "error" : "dim", bullet)} ${title} ${theme.fg("accent", flat(subject))}`;
	if (!expanded && settings.ui.compactTools === "minimal") return [heading];
	const shown = rows.slice(0, expanded ? undefined : COLLAPSED_ROWS).map(flat);
	if (shown.length < rows.length) shown.push(`${more} ${plural(rows.length - shown.length, "more source")}`);
	const lines = shown.flatMap((row, index) => {
		const [first, next] = index === shown.length - 1 ? [last, " "] : [branch, bar];
		const parts = expanded || failed ? wrapTextWithAnsi(row, Math.max(20, width - 4)) : [row];
		return parts.map(
			(part, at) => `  ${theme.fg("dim", at === 0 ? first : next)} ${theme.fg(failed ? "error" : "muted", part)}`,
		);
	});
	return [heading, ...lines];
}

const nearby = (path: string, cwd = process.cwd()) => (path.startsWith(cwd + sep) ? path.slice(cwd.length + 1) : path);

function searchCard({ queries, sources }: SearchActivity): Card {
	const rows = sources.map(({ title, url }) => (title ? `${title} ${url}` : url));
	return { tool: SEARCH_TOOL, subject: queries.join("; "), rows };
}

export function toolRenderers(
	tool: HostedName,
	settings: () => Settings,
): Pick<ToolDefinition, "renderCall" | "renderResult"> {
	const asked = (args: unknown): Card => {
		const given = isRecord(args) ? args : {};
		return tool === SEARCH_TOOL
			? searchCard(standaloneActivity(given))
			: { tool, subject: String(given.prompt ?? ""), rows: [] };
	};
	return {
		renderCall: (args, theme, { isPartial }) =>
			cachedLines(
				(width) => (isPartial ? drawCard({ ...asked(args), state: "running" }, false, theme, settings(), width) : []),
				glyphs(settings()).more,
			),
		renderResult: (result, { expanded }, theme, { args, isError, cwd }) =>
			cachedLines((width) => {
				const { path, ...activity }: Partial<SearchActivity & { path: string }> = result.details ?? {};
				const said = path ? nearby(path, cwd) : resultText(result);
				const card: Card =
					activity.sources && !isError
						? searchCard(activity as SearchActivity)
						: { ...asked(args), rows: [said], state: isError ? "failed" : undefined };
				return drawCard(card, expanded, theme, settings(), width);
			}, glyphs(settings()).more),
	};
}

/** For what the provider ran itself, which has no tool call to draw on. */
export function registerCards({ pi, settings }: Host): void {
	const indented = (card: Card, expanded: boolean, theme: Theme): Component =>
		cachedLines(
			(width) => drawCard(card, expanded, theme, settings(), width - 1).map((line) => ` ${line}`),
			glyphs(settings()).more,
		);

	pi.registerEntryRenderer<SearchActivity>(
		SEARCH_ENTRY,
		({ data }, { expanded }, theme) => data && indented(searchCard(data), expanded, theme),
	);
	pi.registerEntryRenderer<{ path: string; prompt: string }>(IMAGE_ENTRY, ({ data: details }, { expanded }, theme) => {
		if (!details) return undefined;
		const box = new Container();
		box.addChild(
			indented({ tool: IMAGE_TOOL, subject: details.prompt, rows: [nearby(details.path)] }, expanded, theme),
		);
		const data =
			pi.getSettings().terminal?.showImages !== false && ifPresent(() => readFileSync(details.path, "base64"));
		if (data)
			box.addChild(
				new Image(data, "image/png", { fallbackColor: (text) => ` ${theme.fg("dim", text)}` }, { maxWidthCells: 60 }),
			);
		return box;
	});
}
