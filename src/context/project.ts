/** The one pure function from a session branch to the messages of a request. */
import type { ProjectedSessionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../common/values.ts";
import { type Checkpoint, type Route, readCheckpoint, routeKey, whyUnreadable } from "./checkpoint.ts";
import {
	type AgentMessage,
	BRIEFING_ENTRY,
	fieldsOf,
	isCustom,
	isRequest,
	REASONING_ENTRY,
	REJECTION_ENTRY,
	replyOf,
	SPOKEN_ENTRIES,
	STAND_IN_ENTRY,
	TIME_ENTRY,
} from "./entries.ts";
import { conversationOf, messagesOf, type View, viewOf } from "./log.ts";
import { type Audience, developerMessage, present, promptFirst, seal } from "./present.ts";
import type { Storage } from "./strategy.ts";
import { clipMiddle } from "./text.ts";

/** A longer request is cut in the middle when it is repeated beside a summary. */
const REPEATED_REQUEST_CHARS = 32_000;

export interface Session {
	/** The branch, unfolded. */
	log: SessionEntry[];
	/** What Pi itself puts in context. */
	shown: ProjectedSessionEntry[];
}

export interface Destination extends Audience {
	route: Route;
	/** Set while the model has notes and history. */
	storage: Storage | undefined;
}

export interface Projection {
	messages: AgentMessage[];
	/** The checkpoint that is sealed into the messages. */
	checkpoint?: Checkpoint;
	/** A checkpoint that the destination cannot read and that has no summary yet. The messages must not be sent. */
	unreadable?: { checkpoint: Checkpoint; reason: string };
}

/** One message that belongs in the request. */
interface Slot {
	message: AgentMessage;
	/** Pi supplies it, so it is sent as other extensions left it, or not at all. */
	shown?: boolean;
	/** The destination refused encrypted state this old. */
	refused?: boolean;
	effort?: string;
}

/** `messages` are Pi's, after other extensions' `context` hooks. */
export function project(messages: AgentMessage[], session: Session, to: Destination): Projection {
	const view = viewOf(session.log);
	const shown = new Map(session.shown.map((entry) => [entry.sourceEntry.id, entry.messages]));
	const { slots, entries, ...state } = opening(view, session.log, shown, to);
	return { messages: merge(messages, session.shown, [...slots, ...conversation(entries, shown, to)], to), ...state };
}

/** The index of the latest entry by which `route` refused what came before, or -1. */
export function refusedAt(entries: SessionEntry[], route: Route): number {
	const key = routeKey(route);
	return entries.findLastIndex((entry) => isCustom(entry, REJECTION_ENTRY) && fieldsOf(entry).route === key);
}

/** The checkpoint's own summary, or the one made for it later. */
export function readableSummary(checkpoint: Checkpoint, entries: SessionEntry[]): string | undefined {
	const made = entries.findLast((at) => isCustom(at, STAND_IN_ENTRY) && fieldsOf(at).checkpointId === checkpoint.id);
	return checkpoint.summary ?? (made && String(fieldsOf(made).summary));
}

/** What stands for the compacted part, and the entries that follow it. */
function opening(
	{ base, kept, later, cutAt }: View,
	log: SessionEntry[],
	shown: Map<string, AgentMessage[]>,
	to: Destination,
): Omit<Projection, "messages"> & { slots: Slot[]; entries: SessionEntry[] } {
	const entries = [...kept.filter((entry) => !isCustom(entry, BRIEFING_ENTRY)), ...later];
	if (!base) {
		// A window that opened in the middle of a task leaves its request to notes and history, which may be gone.
		const first = entries.find((entry) => isRequest(entry) || replyOf(entry));
		const stranded = cutAt >= 0 && !to.storage && !(first && isRequest(first));
		return { slots: stranded ? repeatedRequest(log.slice(0, cutAt)) : [], entries };
	}
	const timestamp = Date.parse(base.timestamp);
	const checkpoint = readCheckpoint(base);
	let summary: string | undefined = base.summary;
	if (checkpoint) {
		const reason = refusedAt(later, to.route) >= 0 ? "was rejected by the server" : whyUnreadable(checkpoint, to.route);
		if (!reason) {
			const sourceAt = kept.findIndex((entry) => entry.id === checkpoint.sourceEntryId);
			const slots: Slot[] = [{ message: { role: "user", content: seal("checkpoint", base.id), timestamp: 0 } }];
			return { checkpoint, slots, entries: sourceAt < 0 ? later : [...kept.slice(sourceAt), ...later] };
		}
		summary = readableSummary(checkpoint, later);
		if (summary === undefined) return { unreadable: { checkpoint, reason }, slots: [], entries };
	}

	const slots: Slot[] = [];
	// A session that we have never compacted is sent as Pi would send it.
	const ours = checkpoint || cutAt >= 0 || log.some((entry) => isCustom(entry, BRIEFING_ENTRY));
	if (ours && !kept.some(isRequest)) slots.push(...repeatedRequest(log.slice(0, log.length - later.length)));
	const message: AgentMessage = { role: "compactionSummary", summary, tokensBefore: base.tokensBefore, timestamp };
	slots.push({ message, shown: summary === base.summary && shown.has(base.id) });
	return { slots, entries };
}

/** The latest request, word for word, so that the task does not rest on a summary alone. */
function repeatedRequest(before: SessionEntry[]): Slot[] {
	const at = before.findLastIndex(isRequest);
	const edits = before.slice(at + 1).filter((entry) => entry.type === "context_edit");
	const [request] = messagesOf([...before.slice(at, at + 1), ...edits]);
	if (request?.role !== "user") return [];
	const parts = typeof request.content === "string" ? [{ type: "text", text: request.content }] : request.content;
	const text = parts.map((part) => ("text" in part ? part.text : "[image]")).join("\n");
	return [{ message: { ...request, content: clipMiddle(text, REPEATED_REQUEST_CHARS) } }];
}

function conversation(entries: SessionEntry[], shown: Map<string, AgentMessage[]>, to: Destination): Slot[] {
	const offBranch = conversationOf(entries.filter((entry) => !shown.has(entry.id) || entry.type === "context_edit"));
	const refusal = refusedAt(entries, to.route);
	const lane = JSON.stringify([to.route.provider, to.route.api, to.route.model]);
	const isUpdate = (at: SessionEntry) =>
		"customType" in at && at.customType === REASONING_ENTRY && fieldsOf(at).lane === lane;
	const firstUpdate = entries.find(isUpdate);
	let effort = firstUpdate && String(fieldsOf(firstUpdate).initialEffort);

	const slots: Slot[] = [];
	/** Entries are written while tools run, but nothing may stand between a call and its result. */
	let held: Slot[] = [];
	for (const [index, entry] of entries.entries()) {
		if (isUpdate(entry)) effort = String(fieldsOf(entry).effort);
		else if (entry.type === "custom") held.push(...spoken(entry, to).map((message) => ({ message })));
		else if (entry.type !== "compaction") {
			for (const message of shown.get(entry.id) ?? offBranch.get(entry.id) ?? []) {
				if (message.role !== "toolResult" && held.length > 0) {
					slots.push(...held);
					held = [];
				}
				slots.push({ message, shown: shown.has(entry.id), refused: index < refusal, effort });
			}
		}
	}
	return slots.concat(held);
}

/** The developer message that a plain custom entry stands for, if any. */
function spoken(entry: SessionEntry & { customType: string }, to: Destination): AgentMessage[] {
	const { customType } = entry;
	if (
		!SPOKEN_ENTRIES.has(customType) ||
		(to.developerRole === "user" && !(to.adapted && customType === BRIEFING_ENTRY))
	)
		return [];
	const { content, time } = fieldsOf(entry);
	const date = customType === TIME_ENTRY && new Date(Number(time)).toJSON();
	const text = date ? `Current time: ${date.slice(0, 19).replace("T", " ")} UTC` : content;
	return typeof text === "string" && text ? [developerMessage(text, Date.parse(entry.timestamp), to)] : [];
}

/** Pi copies messages before hooks see them, so they are known by what a hook leaves alone. */
function keyOf(message: AgentMessage): string {
	const name = message.role === "toolResult" ? message.toolCallId : message.role === "custom" ? message.customType : "";
	return `${message.role} ${message.timestamp} ${name}`;
}

/** Lays the slots over `messages`. What other extensions added, changed or removed stays so, as does Pi's prompt state. */
function merge(messages: AgentMessage[], shown: ProjectedSessionEntry[], slots: Slot[], to: Destination) {
	const isPrompt = (message: AgentMessage) => message.role === "system";
	const places = new Map(slots.map(({ message }, index) => [message, index]));
	const summaryAt = slots.findIndex((slot) => slot.shown && slot.message.role === "compactionSummary");
	/** For each key, the slots of Pi's messages that have it, last first; -1 for one that is out of context. */
	const waiting = new Map<string, number[]>();
	for (const message of shown.flatMap((entry) => entry.messages).reverse()) {
		const key = keyOf(message);
		const place = message.role === "compactionSummary" ? summaryAt : (places.get(message) ?? -1);
		if (!waiting.get(key)?.push(place)) waiting.set(key, [place]);
	}

	const result: AgentMessage[] = [];
	let next = 0;
	const send = (message: AgentMessage, slot?: Slot) => {
		const sent = present(restore(message, slot, to), to);
		if (sent) result.push(sent);
	};
	/** Sends our own slots before `end`, and those that follow at once. */
	const advance = (end: number) => {
		for (let slot = slots[next]; slot && (next < end || !slot.shown); slot = slots[++next])
			if (!slot.shown) send(slot.message, slot);
	};
	for (const message of messages) {
		if (result.length > 0 || !isPrompt(message)) advance(0);
		const place = waiting.get(keyOf(message))?.pop();
		if (place === undefined || (place < 0 && isPrompt(message))) send(message);
		else if (place >= 0) {
			advance(place);
			send(message, slots[place]);
			next = Math.max(next, place + 1);
		}
	}
	advance(slots.length);
	return promptFirst(result, messages, to);
}

/** Gives a message what Pi's conversion needs to replay it. */
function restore(message: AgentMessage, slot: Slot | undefined, to: Destination): AgentMessage {
	if (message.role === "assistant") {
		// Pi drops the encrypted reasoning of other models, with the item ids that depend on it.
		if (slot?.refused) return { ...message, model: "" };
		// Pi turns changes of this level into configuration updates, and keeps the first one in the request.
		if (slot?.effort && !message.providerThinkingLevel) return { ...message, providerThinkingLevel: slot.effort };
	} else if (message.role === "toolResult" && to.storage === "remote" && !slot?.refused && isRecord(message.details)) {
		const result = message.details.codexHistoryNotes;
		if (isRecord(result) && typeof result.encrypted_output === "string" && message.content.length > 0)
			return {
				...message,
				content: message.content.with(0, { type: "text", text: seal("encrypted", result.encrypted_output) }),
			};
	}
	return message;
}
