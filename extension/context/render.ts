/** Window markers, compaction notices and the notes tools in Pi's transcript. */
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { inert } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { BRIEFING_ENTRY, fieldsOf, STAND_IN_ENTRY, WINDOW_MESSAGE } from "../../src/context/entries.ts";
import { outcomeOf } from "../../src/context/outcome.ts";
import type { Host } from "../host/host.ts";
import { cachedLines, glyphs, notice, registerNotice } from "../host/render.ts";

export const NOTICE_MESSAGE = "pi-codex-context-notice";

const TITLES: Record<string, string> = {
	list_windows: "List windows",
	list_items: "List history",
	read_item: "Read history",
	"history search_contents": "Search history",
	list_files_by_prefix: "List notes",
	read_file: "Read note",
	"notes search_contents": "Search notes",
	write_file: "Write note",
	append_to_file: "Add to note",
	new_context: "New context window",
	get_context_remaining: "Context remaining",
};

export function registerRenderers(pi: ExtensionAPI): void {
	registerNotice(pi, NOTICE_MESSAGE, "Context");
	pi.registerMessageRenderer(WINDOW_MESSAGE, ({ content, details }, { expanded }, theme) => {
		const { kind, windowNumber } =
			isRecord(details) && isRecord(details.contextManagement) ? details.contextManagement : {};
		const body = contentText(content)
			.replace(/<\/?context_window>/g, "")
			.trim();
		if (kind !== "window") return notice("Context", body, expanded, theme);
		return notice(`Context window ${Number(windowNumber) + 1}`, expanded ? body : "", expanded, theme);
	});
	pi.registerEntryRenderer(BRIEFING_ENTRY, (entry, { expanded }, theme) => {
		const { method, content } = fieldsOf(entry);
		return method
			? notice(`Compacted with ${method}`, expanded ? String(content) : "", expanded && !!content, theme)
			: undefined;
	});
	pi.registerEntryRenderer(STAND_IN_ENTRY, (entry, { expanded }, theme) =>
		notice("Readable summary of the checkpoint", String(fieldsOf(entry).summary), expanded, theme),
	);
}

export function toolRenderers(host: Host, name: string): Pick<ToolDefinition<object>, "renderCall" | "renderResult"> {
	return {
		renderCall(input, theme) {
			const { action, path, query, item_id, prefix } = isRecord(input) ? input : {};
			const readable = TITLES[`${name} ${action}`] ?? TITLES[String(action ?? name)] ?? name;
			const title = host.settings().ui.toolRenaming ? readable : `${name} ${action ?? ""}`.trim();
			const subject = inert(String(path ?? query ?? item_id ?? prefix ?? "")).replace(/\s+/g, " ");
			const heading = theme.fg("toolTitle", theme.bold(inert(title)));
			return cachedLines(() => [`${glyphs(host.settings()).bullet} ${heading} ${theme.fg("accent", subject)}`]);
		},
		renderResult({ content, details }, { expanded }, theme, { isError, args }) {
			return cachedLines((width) => {
				const text = contentText(content);
				if (isError) return wrapTextWithAnsi(theme.fg("error", inert(text)), width);
				const [line, body] = outcomeOf(details, isRecord(args) ? args : {}) ?? ["", text];
				const more = expanded && body ? wrapTextWithAnsi(theme.fg("toolOutput", inert(body)), width - 4) : [];
				const outcome = line ? [theme.fg("muted", `  ${glyphs(host.settings()).last} ${inert(line)}`)] : [];
				return [...outcome, ...more.map((row) => `    ${row}`)];
			});
		},
	};
}
