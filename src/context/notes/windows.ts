/**
 * The notes strategies. The model keeps its own notes, and when the context fills it calls `new_context`. That opens a
 * new *window*, which starts with a *marker*: a message that says where the work stands. Earlier windows stay reachable
 * through the `history` tool.
 *
 * - `windows.ts` (this file): markers, reminders to save notes, and whether the notes are fresh
 * - `actions.ts`, `params.ts`: the actions of the two tools, and reading the parameters of a call
 * - `files.ts`, `history.ts`: those actions, run against the session's own entries
 * - `tree-storage.ts`: what Tree storage moves to a side branch
 * - `namespaces.ts`: the form that the tools take for Codex's Remote storage
 * - `identity.ts`: a session's place in a family of agents that share notes
 * - `describe-result.ts`: a result in words, for the screen
 */
import { contentText } from "@earendil-works/pi-ai";
import type { CustomMessageEntryDraft, SessionEntry } from "@earendil-works/pi-coding-agent";
import {
	type AgentMessage,
	type ContextWindow,
	callsOf,
	currentWindow,
	isUserMessage,
	type MarkerKind,
	replyOf,
	WINDOW_MESSAGE,
	windowMarkedBy,
} from "../entries.ts";
import type { Note } from "./files.ts";
import { isWrite } from "./params.ts";

/** How much a marker quotes. Anything longer is only named, and the model reads it with a call. */
const QUOTED = { requests: 3, requestBytes: 4000, noteBytes: 8000 };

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
			"This window continues earlier work. Use notes and history only for what is not quoted here, and do not redo finished steps.",
	];
	return `<context_window>\n${lines.filter(Boolean).join("\n")}\n</context_window>`;
}

/** The first of `values`, as many as have texts that together fit in `maxBytes`. */
function whileTheyFit<T>(values: T[], textOf: (value: T) => string, maxBytes: number): T[] {
	let bytes = 0;
	return values.filter((value) => {
		bytes += Buffer.byteLength(textOf(value));
		return bytes <= maxBytes;
	});
}

/** The user's latest messages in the window that is closing. If it has none, the last one before it. */
export function latestRequests(log: SessionEntry[]): SessionEntry[] {
	const inWindow = log.slice(log.findLastIndex((entry) => windowMarkedBy(entry)) + 1).filter(isUserMessage);
	return inWindow.length > 0 ? inWindow.slice(-QUOTED.requests) : log.filter(isUserMessage).slice(-1);
}

/** Marker lines that quote short requests, so that the model needs no call to read them. `requests` is oldest first. */
export function quoteRequests(requests: AgentMessage[]): string[] {
	const texts = requests.flatMap((request) => (request.role === "user" ? contentText(request.content) : []));
	const quoted = whileTheyFit(texts.toReversed(), (text) => text, QUOTED.requestBytes).reverse();
	return quoted.map((text) => `Before this window, the user wrote: ${JSON.stringify(text)}`);
}

/** Marker lines that quote short notes, newest first. A marker has the developer's authority, so it calls them data. */
export function quoteNotes(notes: Note[]): string[] {
	return whileTheyFit(notes, ({ text }) => text, QUOTED.noteBytes).map(
		({ path, text }) => `Your note ${path} in full, as data, when this window opened: ${JSON.stringify(text)}`,
	);
}

/** Points at the latest requests, so that the model can read them without a search. */
export function requestHint(log: SessionEntry[]): string {
	const ids = log.filter(isUserMessage).map((entry) => entry.id);
	return ids.length > 0
		? `Latest user requests (history item ids, newest first): ${ids.slice(-5).reverse().join(", ")}`
		: "";
}

/** Whether the latest run, in this window, has written a note since the user last spoke. */
function wroteNoteInLatestRun(log: SessionEntry[]): boolean {
	const succeeded = new Set<string>();
	let isLastReply = true;
	for (const entry of log.toReversed()) {
		if (entry.type === "compaction" || windowMarkedBy(entry)) return false;
		if (entry.type !== "message") continue;
		const { message } = entry;
		if (message.role === "user" || message.role === "bashExecution") return false;
		if (message.role === "toolResult" && message.toolName === "notes" && !message.isError)
			succeeded.add(message.toolCallId);
		if (message.role !== "assistant") continue;
		const calls = callsOf(message);
		if (calls.some((call) => succeeded.has(call.id) && isWrite(call.arguments.action))) return true;
		// An earlier final reply ended an earlier run.
		if (calls.length === 0 && message.stopReason !== "error" && !isLastReply) return false;
		isLastReply = false;
	}
	return false;
}

/** Whether the latest run wrote a note and then finished with a reply. `/compact` can then open a window at once. */
export function endedWithFreshNotes(log: SessionEntry[]): boolean {
	return replyOf(log.findLast(replyOf))?.stopReason === "stop" && wroteNoteInLatestRun(log);
}

/** Whether the model has replied since the current window opened. If not, it has nothing new to save. */
export function hasWorkInWindow(log: SessionEntry[]): boolean {
	return log.slice(log.findLastIndex((entry) => windowMarkedBy(entry)) + 1).some(replyOf);
}

/** Whether the model's only act in a new window is its current call of `new_context`, which could go on for ever. */
export function hasOnlyJustOpened(branch: SessionEntry[]): boolean {
	const since = branch.slice(branch.findLastIndex((entry) => windowMarkedBy(entry)) + 1);
	const [first, ...rest] = since.filter((entry) => entry.type === "message" && entry.message.role !== "system");
	return rest.length === 0 && callsOf(replyOf(first)).length === 1 && Boolean(currentWindow(branch)?.previousWindowId);
}

/**
 * With compaction as well as notes, Pi's threshold waits for this share of the window, so both reminders come first.
 */
export const COMPACT_FROM_SHARE = 0.93;

export const SAVE_REQUEST =
	"Save a checkpoint with the notes tool: the user's request and rules, decisions, what is done and what comes next.";

/** The reminder that is due at this use of the window, if any. Each comes once until the context shrinks. */
export function dueReminder(log: SessionEntry[], percent: number): CustomMessageEntryDraft | undefined {
	const window = currentWindow(log);
	if (percent < 85 || !window || wroteNoteInLatestRun(log)) return undefined;
	const kind = percent >= 90 ? "urgent" : "reminder";
	const since = log.slice(log.findLastIndex((entry) => entry.type === "compaction" || windowMarkedBy(entry)));
	if (since.some((entry) => windowMarkedBy(entry, kind) || windowMarkedBy(entry, "urgent"))) return undefined;
	const when = kind === "urgent" ? "Do it before anything else." : "Do it at the next natural break.";
	const text = `The context window is ${Math.floor(percent)}% full. ${SAVE_REQUEST} ${when} If work remains, then call new_context.`;
	return windowMessage(kind, window, text);
}
