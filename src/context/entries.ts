/** The session entries that context management writes or replays. Names shared with pi-codex-conversion keep its shapes. */
import { type AssistantMessage, isContextOverflow, type ToolCall } from "@earendil-works/pi-ai";
import type { ContextEvent, CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../common/values.ts";

export type AgentMessage = ContextEvent["messages"][number];
/** An item of a Responses request or reply. */
export type Item = Record<string, unknown>;

export const WINDOW_MESSAGE = "codex-context-window";
export const NOTE_ENTRY = "codex-context-note";
export const NOTE_SNAPSHOT_ENTRY = "codex-context-note-snapshot";
export const ARCHIVE_ENTRY = "codex-context-tree-archive";
export const AGENT_ENTRY = "codex-context-agent";
export const REASONING_ENTRY = "codex-reasoning-update";
export const TIME_ENTRY = "codex-current-time-reminder";
/** Follows each compaction: the method used, and what the model must still know. */
export const BRIEFING_ENTRY = "pi-codex-compaction";
/** The readable stand-in for one encrypted checkpoint. */
export const STAND_IN_ENTRY = "pi-codex-checkpoint-summary";
/** One route refused the encrypted state that precedes this entry. */
export const REJECTION_ENTRY = "pi-codex-encrypted-state-rejected";

/** Plain custom entries that the model reads, in place, as developer messages. */
export const SPOKEN_ENTRIES = new Set([BRIEFING_ENTRY, TIME_ENTRY, "codex-notebook-status", "codex-toolkit-update"]);
const SHAPING_ENTRIES = new Set([...SPOKEN_ENTRIES, WINDOW_MESSAGE, ARCHIVE_ENTRY, REASONING_ENTRY, REJECTION_ENTRY]);

/** Whether a branch with this entry can need more than a message-by-message conversion. */
export function shapesContext(entry: SessionEntry): boolean {
	return entry.type === "compaction" || ("customType" in entry && SHAPING_ENTRIES.has(entry.customType));
}

/** An entry's `data` or `details`. Session files are not validated, so anything else reads as empty. */
export function fieldsOf(entry: SessionEntry): Record<string, unknown> {
	const fields = "data" in entry ? entry.data : "details" in entry ? entry.details : undefined;
	return isRecord(fields) ? fields : {};
}

export function isCustom(entry: SessionEntry, customType: string): entry is CustomEntry {
	return entry.type === "custom" && entry.customType === customType;
}

export function isRequest(entry: SessionEntry): boolean {
	return entry.type === "message" && entry.message.role === "user";
}

export function replyOf(entry: SessionEntry | undefined): AssistantMessage | undefined {
	return entry?.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;
}

export function callsOf(message: AgentMessage | undefined): ToolCall[] {
	return message?.role === "assistant" ? message.content.filter((part) => part.type === "toolCall") : [];
}

export function currentWindow(log: SessionEntry[]): ContextWindow | undefined {
	const marker = log.findLast((entry) => markedWindow(entry));
	return marker && markedWindow(marker);
}

export interface ContextWindow {
	firstWindowId: string;
	currentWindowId: string;
	previousWindowId?: string;
	windowNumber: number;
	/** Written by pi-codex-conversion, whose markers cut the conversation without a compaction entry. */
	trimPreviousWindow?: true;
}

export type MarkerKind = "window" | "reminder" | "urgent";

/** The window that an entry names, if it is a window message of this kind. */
export function markedWindow(entry: SessionEntry, kind: MarkerKind = "window"): ContextWindow | undefined {
	if (entry.type !== "custom_message" || entry.customType !== WINDOW_MESSAGE) return undefined;
	const mark = fieldsOf(entry).contextManagement as (ContextWindow & { kind: string }) | undefined;
	return mark?.kind === kind && typeof mark.currentWindowId === "string" ? mark : undefined;
}

/** How servers say that they cannot use encrypted state. */
export const REJECTED =
	/encrypted[_ ]content|decrypt|(invalid|unknown|expired)[_ ](compaction|checkpoint)|(compaction|checkpoint|\bcmp_\w+)\b.{0,60}\b(invalid|expired|rejected|not found)/i;

export function isRejection(message: AgentMessage): boolean {
	return message.role === "assistant" && message.stopReason === "error" && REJECTED.test(message.errorMessage ?? "");
}

export function isOverflow(message: AgentMessage): boolean {
	return message.role === "assistant" && message.stopReason === "error" && isContextOverflow(message);
}
