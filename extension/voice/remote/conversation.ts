/** The conversation that phones show, read from Pi's session each time, so that the two can never differ. */
import { type AssistantMessage, contentText, type ToolResultMessage } from "@earendil-works/pi-ai";
import type { AgentToolResult, SessionEntry } from "@earendil-works/pi-coding-agent";
import { inert, resultText } from "../../../src/common/text.ts";
import { SPOKEN_ENTRY, type SpokenTurn } from "../../../src/voice/names.ts";
import type { ActivityRow, Item, Note, Said } from "../../../src/voice/phone.ts";
import { textOf } from "../message-text.ts";
import { noticeStep, stepsOf, type ToolUse } from "./steps.ts";

/** Older items are left out once the conversation has this many items or characters. */
const LIMITS = { items: 200, characters: 250_000 };
const MAX_TEXT_CHARACTERS = 32_000;

/** What Pi's events have told and the session does not hold, mostly the work in progress. */
export interface LiveWork {
	/** The reply that is being written. */
	reply?: AssistantMessage;
	/** The tool calls of the current run by id, with their latest output. `isError` is set when one has ended. */
	toolCalls: Map<string, { result?: AgentToolResult<unknown>; isError?: boolean }>;
	/** The calls that recent Code Mode cells made, by tool call id. The session leaves out output that was not printed. */
	cellCalls: Map<string, ToolUse[]>;
}

type Row = Said | ActivityRow | Note;
type FindToolUse = (id: string) => Pick<ToolUse, "state" | "text" | "details"> | undefined;

/** Text as the page may show it: without control characters, and not too long. */
export function forPhone(text: string): string {
	if (text.length <= MAX_TEXT_CHARACTERS) return inert(text);
	return `${inert(text.slice(0, MAX_TEXT_CHARACTERS).toWellFormed())}\n\n… The rest is in Pi.`;
}

const note = (text: string, isError?: boolean): Note => ({ kind: "note", text, isError });

function replyRows(reply: AssistantMessage, findToolUse: FindToolUse): Row[] {
	const rows = reply.content.flatMap((part): Row[] => {
		if (part.type === "text") return part.text.trim() ? [{ kind: "said", from: "assistant", text: part.text }] : [];
		// A call appears when it starts to run. One in a reply that was cut short never does.
		const use = part.type === "toolCall" && findToolUse(part.id);
		return use ? stepsOf({ name: part.name, input: part.arguments, ...use }) : [];
	});
	if (reply.stopReason === "aborted") rows.push(note("Stopped."));
	else if (reply.stopReason === "error") rows.push(note(reply.errorMessage ?? "The request failed.", true));
	return rows;
}

function entryRows(entry: SessionEntry, findToolUse: FindToolUse): Row[] {
	if (entry.type === "compaction") return [note("Compacted the context.")];
	if (entry.type === "branch_summary") return [note("Moved to another branch of the session.")];
	if (entry.type === "custom_message")
		return entry.display ? [noticeStep(contentText(entry.content), entry.details)] : [];
	if (entry.type === "custom" && entry.customType === SPOKEN_ENTRY) {
		const { speaker, text } = entry.data as SpokenTurn;
		return [{ kind: "said", from: speaker, text, spoken: true }];
	}
	if (entry.type !== "message") return [];
	const { message } = entry;
	if (message.role === "user") return [{ kind: "said", from: "user", text: textOf(message) || "(an image)" }];
	if (message.role === "assistant") return replyRows(message, findToolUse);
	if (message.role !== "bashExecution") return [];
	const { command, output, exitCode } = message;
	return stepsOf({ name: "bash", input: { command }, state: "done", text: output, details: { exitCode } });
}

function toItems(rows: Row[], idPrefix: string): Item[] {
	return rows.map((row, index) => {
		const id = `${idPrefix}/${index}`;
		if (row.kind !== "step") return { ...row, id, text: forPhone(row.text) };
		const body = row.body && { ...row.body, text: forPhone(row.body.text) };
		return { ...row, id, subject: forPhone(row.subject), body };
	});
}

/** The latest items of a session branch, oldest first. */
export function recentConversation(branch: SessionEntry[], live: LiveWork): Item[] {
	const results = new Map<string, ToolResultMessage>();
	const findToolUse: FindToolUse = (id) => {
		const saved = results.get(id);
		const call = saved ? { result: saved, isError: saved.isError } : live.toolCalls.get(id);
		if (!call) return undefined;
		const state = call.isError === undefined ? "running" : call.isError ? "failed" : "done";
		const calls = live.cellCalls.get(id);
		const details = calls ? { ...Object(call.result?.details), calls } : call.result?.details;
		return { state, text: call.result && resultText(call.result), details };
	};

	let items: Item[] = [];
	let characters = 0;
	let unsavedReply = live.reply;
	// From the end, so that a long session is not read whole, and each result is known before its call is reached.
	for (const entry of branch.toReversed()) {
		if (items.length >= LIMITS.items || characters >= LIMITS.characters) break;
		const message = entry.type === "message" ? entry.message : undefined;
		if (message?.role === "toolResult") results.set(message.toolCallId, message);
		if (message?.role === "assistant" && message.timestamp === unsavedReply?.timestamp) unsavedReply = undefined;
		const earlier = toItems(entryRows(entry, findToolUse), entry.id);
		characters += JSON.stringify(earlier).length;
		items = [...earlier, ...items];
	}
	return unsavedReply ? [...items, ...toItems(replyRows(unsavedReply, findToolUse), "unsaved")] : items;
}
