/** Window markers and the notes tools in Pi's transcript. */
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { oneLine, resultText } from "../../../src/common/text.ts";
import { isRecord } from "../../../src/common/values.ts";
import { WINDOW_MESSAGE } from "../../../src/context/entries.ts";
import { describeResult } from "../../../src/context/notes/describe-result.ts";
import type { Host } from "../../host/host.ts";
import { notice } from "../../host/render.ts";
import { heading, isHeadingOnly, preview, rowRenderers } from "../../host/rows.ts";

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

const REMINDERS: Record<string, string> = {
	reminder: "The window is filling up. The agent was reminded to save its notes.",
	urgent: "The window is nearly full. The agent was told to save its notes now.",
};

export function registerWindowRenderers(pi: ExtensionAPI): void {
	pi.registerMessageRenderer<{ shown?: string }>(NOTICE_MESSAGE, ({ content, details }, { expanded }, theme) =>
		notice("Context", details?.shown ?? contentText(content), expanded, theme),
	);
	pi.registerMessageRenderer(WINDOW_MESSAGE, ({ content, details }, { expanded }, theme) => {
		const { kind, windowNumber } =
			isRecord(details) && isRecord(details.contextManagement) ? details.contextManagement : {};
		const text = contentText(content)
			.replace(/<\/?context_window>/g, "")
			.trim();
		if (kind !== "window") return notice("Context", REMINDERS[String(kind)] ?? text, expanded, theme);
		return notice(
			`Context window ${Number(windowNumber) + 1}`,
			expanded ? `The model was told:\n${text}` : "",
			expanded,
			theme,
		);
	});
}

export function toolRenderers(host: Host, name: string) {
	return rowRenderers(host.settings, ({ args, state, result }, view) => {
		const input = isRecord(args) ? args : {};
		const { action, path, query, item_id, prefix } = input;
		const failed = state === "failed";
		const top = heading(
			{
				verb: TITLES[`${name} ${action}`] ?? TITLES[String(action ?? name)] ?? name,
				tool: `${name} ${action ?? ""}`.trim(),
				subject: view.theme.fg("accent", oneLine(String(path || query || item_id || prefix || ""))),
				tone: failed ? "error" : "dim",
			},
			view,
		);
		if (!result || isHeadingOnly(view)) return top;
		const [line, body] = (!failed && describeResult(result.details, input)) || ["", resultText(result)];
		return [...top, ...preview(view.expanded || failed ? `${line}\n${body ?? ""}` : line, { rows: 5, failed }, view)];
	});
}
