/**
 * Context management: what the model is sent, and what happens when that outgrows its window.
 *
 * Nothing is ever deleted from a session. Every decision is appended to it as an entry, and before each request the
 * *projection* turns the branch into messages. *Compaction* appends a summary, or an encrypted *checkpoint* that only
 * its server can read. The *notes* strategies instead open a new context *window*, and give the model tools to look
 * back. These files are pure functions over entries; `extension/context` has the same three parts and connects them to
 * Pi.
 *
 * - `projection/`: from a branch to a request. Start at `project.ts`
 * - `compaction/`: when and how to compact. Start at `policy.ts`
 * - `notes/`: the `notes` and `history` tools, and windows. Start at `windows.ts`
 * - `entries.ts` (this file): the entries' names and shapes, some of which pi-codex-conversion defined
 * - `log.ts`: a branch as one list, and which part of it is in context
 * - `checkpoint.ts`: reading a stored checkpoint, and who can use it
 * - `failures.ts`: the failed replies that a change of context can cure
 * - `strategy.ts`: what the settings mean for the selected model
 * - `developer.ts`, `events.ts`: how other features speak to the model, and hear of a replaced context
 */
import type { AssistantMessage, ToolCall } from "@earendil-works/pi-ai";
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
export const COMPACTION_RECORD_ENTRY = "pi-codex-compaction";
/** A readable summary of one encrypted checkpoint, for routes that cannot read that. */
export const CHECKPOINT_SUMMARY_ENTRY = "pi-codex-checkpoint-summary";
/** One route refused the encrypted state that precedes this entry. */
export const REJECTION_ENTRY = "pi-codex-encrypted-state-rejected";

/** Plain custom entries that the model reads, in place, as developer messages. */
export const DEVELOPER_ENTRIES = new Set([
	COMPACTION_RECORD_ENTRY,
	TIME_ENTRY,
	"codex-notebook-status",
	"codex-toolkit-update",
]);
const PROJECTED_ENTRIES = new Set([
	...DEVELOPER_ENTRIES,
	WINDOW_MESSAGE,
	ARCHIVE_ENTRY,
	REASONING_ENTRY,
	REJECTION_ENTRY,
]);

/** Whether a branch with this entry can need more than a message-by-message conversion. */
export function needsProjection(entry: SessionEntry): boolean {
	return entry.type === "compaction" || ("customType" in entry && PROJECTED_ENTRIES.has(entry.customType));
}

/** An entry's `data` or `details`. Session files are not validated, so anything else reads as empty. */
export function fieldsOf(entry: SessionEntry): Record<string, unknown> {
	const fields = "data" in entry ? entry.data : "details" in entry ? entry.details : undefined;
	return isRecord(fields) ? fields : {};
}

export function isCustom(entry: SessionEntry, customType: string): entry is CustomEntry {
	return entry.type === "custom" && entry.customType === customType;
}

export function isUserMessage(entry: SessionEntry): boolean {
	return entry.type === "message" && entry.message.role === "user";
}

/** The entry's message, if that is a reply by the model. */
export function replyOf(entry: SessionEntry | undefined): AssistantMessage | undefined {
	return entry?.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;
}

export function callsOf(message: AgentMessage | undefined): ToolCall[] {
	return message?.role === "assistant" ? message.content.filter((part) => part.type === "toolCall") : [];
}

export function currentWindow(log: SessionEntry[]): ContextWindow | undefined {
	const marker = log.findLast((entry) => windowMarkedBy(entry));
	return marker && windowMarkedBy(marker);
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

/** The window that a marker or reminder belongs to. Undefined when the entry is not one of this kind. */
export function windowMarkedBy(entry: SessionEntry, kind: MarkerKind = "window"): ContextWindow | undefined {
	if (entry.type !== "custom_message" || entry.customType !== WINDOW_MESSAGE) return undefined;
	const mark = fieldsOf(entry).contextManagement as (ContextWindow & { kind: string }) | undefined;
	return mark?.kind === kind && typeof mark.currentWindowId === "string" ? mark : undefined;
}
