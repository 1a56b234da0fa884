/** Context windows: their markers and reminders, and whether notes are fresh enough to leave one. */
import type { CustomMessageEntryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isWrite } from "./contract.ts";
import {
	type ContextWindow,
	callsOf,
	currentWindow,
	isRequest,
	type MarkerKind,
	markedWindow,
	replyOf,
	WINDOW_MESSAGE,
} from "./entries.ts";

export function nextWindow(previous: ContextWindow | undefined): ContextWindow {
	const currentWindowId = crypto.randomUUID();
	return {
		firstWindowId: previous?.firstWindowId ?? currentWindowId,
		currentWindowId,
		previousWindowId: previous?.currentWindowId,
		windowNumber: previous ? previous.windowNumber + 1 : 0,
	};
}

export function windowMessage(kind: MarkerKind, window: ContextWindow, content: string): CustomMessageEntryDraft {
	const { trimPreviousWindow: _, ...ids } = window;
	const details = { protocol: 1, id: crypto.randomUUID(), contextManagement: { ...ids, protocol: 1, kind } };
	return { type: "custom_message", customType: WINDOW_MESSAGE, content, display: true, details };
}

/** `hints` say where the notes and the requests are. */
export function markerText(window: ContextWindow, agentName: string, hints: string[]): string {
	const lines = [
		`Agent: ${agentName}`,
		`First window: ${window.firstWindowId}`,
		window.previousWindowId && `Previous window: ${window.previousWindowId}`,
		`Current window: ${window.currentWindowId}`,
		...hints,
		window.previousWindowId &&
			"This window continues earlier work. Recover the request and your progress from notes and history as needed, and do not redo finished steps.",
	];
	return `<context_window>\n${lines.filter(Boolean).join("\n")}\n</context_window>`;
}

/** Points at the latest requests, so that the model can read them without a search. */
export function requestHint(log: SessionEntry[]): string {
	const ids = log.filter(isRequest).map((entry) => entry.id);
	return ids.length > 0
		? `Latest user requests (history item ids, newest first): ${ids.slice(-5).reverse().join(", ")}`
		: "";
}

/** Whether the latest run, in this window, has written a note since the user last spoke. */
export function savedNotes(log: SessionEntry[]): boolean {
	const succeeded = new Set<string>();
	let latest = true;
	for (const entry of log.toReversed()) {
		if (entry.type === "compaction" || markedWindow(entry)) return false;
		if (entry.type !== "message") continue;
		const { message } = entry;
		if (message.role === "user" || message.role === "bashExecution") return false;
		if (message.role === "toolResult" && message.toolName === "notes" && !message.isError)
			succeeded.add(message.toolCallId);
		if (message.role !== "assistant") continue;
		const calls = callsOf(message);
		if (calls.some((call) => succeeded.has(call.id) && isWrite(call.arguments.action))) return true;
		// An earlier final reply ended an earlier run.
		if (calls.length === 0 && message.stopReason !== "error" && !latest) return false;
		latest = false;
	}
	return false;
}

/** The same, of a run that then ended with a reply. */
export function hasFreshNotes(log: SessionEntry[]): boolean {
	return replyOf(log.findLast(replyOf))?.stopReason === "stop" && savedNotes(log);
}

export const SAVE_REQUEST =
	"Save a checkpoint with the notes tool: the user's request and rules, decisions, what is done and what comes next.";

/** The reminder that is due at this use of the window, if any. Each comes once until the context shrinks. */
export function dueReminder(log: SessionEntry[], percent: number): CustomMessageEntryDraft | undefined {
	const window = currentWindow(log);
	if (percent < 85 || !window || savedNotes(log)) return undefined;
	const kind = percent >= 90 ? "urgent" : "reminder";
	const since = log.slice(log.findLastIndex((entry) => entry.type === "compaction" || markedWindow(entry)));
	if (since.some((entry) => markedWindow(entry, kind) || markedWindow(entry, "urgent"))) return undefined;
	const when = kind === "urgent" ? "Do it before anything else." : "Do it at the next natural break.";
	const text = `The context window is ${Math.floor(percent)}% full. ${SAVE_REQUEST} ${when} If work remains, then call new_context.`;
	return windowMessage(kind, window, text);
}
