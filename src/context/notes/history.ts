/** The actions of the `history` tool, over the session's own entries. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { summaryOf } from "../checkpoint.ts";
import { type AgentMessage, callsOf, fieldsOf, isCustom, windowMarkedBy } from "../entries.ts";
import { ARCHIVE_SUMMARY, messageReaderFor } from "../log.ts";
import { isDisplayRecord } from "../projection/present.ts";
import type { Params } from "./actions.ts";
import { limitOf, page } from "./params.ts";

const MAX_PREVIEW_CHARS = 1000;
const MAX_READ_CHARS = 8000;

interface HistoryItem {
	item_id: string;
	window_id: string;
	role: string;
	/** The tools that it calls or answers. */
	tools: { name: string; namespace?: string }[];
	content: string;
	/** The summary of an archived window. */
	summary?: true;
}

function textOf(message: AgentMessage): string {
	if ("summary" in message) return message.summary;
	if (message.role === "bashExecution")
		return message.excludeFromContext ? "" : `$ ${message.command}\n${message.output}`;
	if (typeof message.content === "string") return message.content;
	const parts = message.content.map((part) => {
		if (part.type === "text") return part.text;
		if (part.type === "thinking") return part.thinking;
		if (part.type === "image") return `[image ${part.mimeType}]`;
		// Strings stay unescaped, so that a search finds commands and patches as they were written.
		const fields = Object.entries(part.arguments ?? {}).map(
			([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`,
		);
		return `${part.name}(${fields.join(", ")})`;
	});
	return parts.filter(Boolean).join("\n");
}

function toolsOf(message: AgentMessage): HistoryItem["tools"] {
	return message.role === "toolResult" ? [{ name: message.toolName }] : callsOf(message);
}

const ROLES: Record<string, string> = { user: "user", bashExecution: "user", toolResult: "tool", custom: "developer" };

/** The items of each window, oldest first. What precedes the first marker belongs to its window. */
function windowsOf(log: SessionEntry[]): Map<string, HistoryItem[]> {
	const conversation = messageReaderFor(log);
	const first = log.find((entry) => windowMarkedBy(entry));
	let window_id = (first && windowMarkedBy(first)?.currentWindowId) ?? "initial";
	const windows = new Map<string, HistoryItem[]>([[window_id, []]]);
	function add(entry: SessionEntry, role: string, content = "", tools: HistoryItem["tools"] = []): void {
		const summary = isCustom(entry, ARCHIVE_SUMMARY) || undefined;
		if (content) windows.get(window_id)?.push({ item_id: entry.id, window_id, role, tools, content, summary });
	}
	for (const entry of log) {
		const marker = windowMarkedBy(entry);
		if (marker) {
			window_id = marker.currentWindowId;
			if (!windows.has(window_id)) windows.set(window_id, []);
		} else if (isCustom(entry, ARCHIVE_SUMMARY)) {
			add(entry, "assistant", String(fieldsOf(entry).summary));
		} else if (entry.type === "compaction") {
			add(entry, "assistant", summaryOf(entry));
		} else {
			for (const message of conversation(entry))
				if (!isDisplayRecord(message))
					add(entry, ROLES[message.role] ?? "assistant", textOf(message), toolsOf(message));
		}
	}
	return windows;
}

function heading({ window_id, item_id, role, tools: [tool], summary }: HistoryItem) {
	return { window_id, item_id, role, tool_name: tool?.name, tool_namespace: tool?.namespace, summary };
}

function readItem(windows: Map<string, HistoryItem[]>, params: Params) {
	const id = params.item_id ?? "";
	const inWindow = windows.get(params.window_id ?? "")?.find((item) => item.item_id.endsWith(id));
	const item = [...windows.values()].flat().find((at) => at.item_id === id) ?? inWindow;
	if (!item) return { item: null };
	const offset = Math.max(0, params.offset_chars ?? 0);
	let end = offset + limitOf(params.limit_chars, MAX_READ_CHARS, MAX_READ_CHARS);
	if ((item.content.codePointAt(end - 1) ?? 0) > 0xffff) end++;
	const total_chars = item.content.length;
	const more = end < total_chars && { next_offset_chars: end };
	return { item: { ...heading(item), content: item.content.slice(offset, end), total_chars, ...more } };
}

function matches(item: HistoryItem, { role, tool_name, tool_namespace, query }: Params): boolean {
	if (role && item.role !== role) return false;
	if (tool_name && !item.tools.some((tool) => tool.name === tool_name)) return false;
	if (tool_namespace && !item.tools.some((tool) => (tool.namespace ?? "functions") === tool_namespace)) return false;
	if (!query) return true;
	// A search would otherwise find itself, and the results of earlier ones.
	const lookup = item.tools.length > 0 && item.tools.every((tool) => tool.name === "history");
	return (!lookup || tool_name === "history") && item.content.includes(query);
}

export function runHistory(log: SessionEntry[], params: Params): object {
	const windows = windowsOf(log);
	const inOrder = <T>(values: T[]) => (params.recent_first ? values.toReversed() : values);
	if (params.action === "read_item") return readItem(windows, params);
	if (params.action === "list_windows") {
		const all = [...windows].map(([window_id, items]) => ({ window_id, item_count: items.length }));
		const [listed, more] = page(inOrder(all), params.cursor, limitOf(params.limit, 20, 100));
		return { windows: listed, ...more };
	}
	const scope = params.window_id ? (windows.get(params.window_id) ?? []) : [...windows.values()].flat();
	const found = inOrder(scope.filter((item) => matches(item, params)));
	if (params.query) found.sort((a, b) => Number(b.summary ?? 0) - Number(a.summary ?? 0));
	const [listed, more] = page(found, params.cursor, limitOf(params.limit, 10, 25));
	const size = limitOf(params.max_chars_per_item, MAX_PREVIEW_CHARS, MAX_PREVIEW_CHARS);
	const items = listed.map((item) => {
		const { content } = item;
		const offset = Math.max(0, Math.min(content.indexOf(params.query ?? "") - size / 4, content.length - size));
		const truncated_content = content.slice(offset, offset + size).toWellFormed();
		return { ...heading(item), truncated_content, content_chars: content.length, offset_chars: offset || undefined };
	});
	return { items, ...more };
}
