/** Lays the messages that belong in a request over those that Pi and other extensions have prepared. */
import { isRecord } from "../common/values.ts";
import type { AgentMessage } from "./entries.ts";
import { type Audience, present, promptFirst } from "./present.ts";
import { seal } from "./seal.ts";

/** One message that belongs in the request. */
export interface Slot {
	message: AgentMessage;
	/** Pi supplies it, so it is sent as other extensions left it, or not at all. */
	shown?: boolean;
	/** Names a message that we take from the stored session ourselves. */
	recalled?: string;
	/** The destination refused encrypted state this old. */
	refused?: boolean;
	/** The effort that the replayed configuration updates end on. */
	effort?: string;
}

/** Pi copies messages before hooks see them, so they are known by what a hook leaves alone. */
function keyOf(message: AgentMessage): string {
	const name = message.role === "toolResult" ? message.toolCallId : message.role === "custom" ? message.customType : "";
	return `${message.role} ${message.timestamp} ${name}`;
}

/** A function that gives out the value paired with a copy of a message, each value once and in order. */
export function matcherOf<T>(pairs: [AgentMessage, T][]): (message: AgentMessage) => T | undefined {
	const waiting = Map.groupBy(pairs.toReversed(), ([message]) => keyOf(message));
	return (message) => waiting.get(keyOf(message))?.pop()?.[1];
}

/**
 * `shown` is what Pi put in context, and `messages` the same after other extensions' hooks. What those added, changed
 * or removed stays so, as does Pi's prompt state.
 */
export function merge(
	messages: AgentMessage[],
	shown: AgentMessage[],
	slots: Slot[],
	to: Audience,
	remote: boolean,
): AgentMessage[] {
	const places = new Map(slots.map(({ message }, index) => [message, index]));
	const summaryAt = slots.findIndex((slot) => slot.shown && slot.message.role === "compactionSummary");
	/** The slot of one of Pi's messages, or -1 when it is out of context. */
	const placeOf = matcherOf(
		shown.map((message) => [message, message.role === "compactionSummary" ? summaryAt : (places.get(message) ?? -1)]),
	);

	const result: AgentMessage[] = [];
	let next = 0;
	const send = (message: AgentMessage, slot?: Slot) => {
		const sent = present(restore(message, slot, remote), to);
		if (sent) result.push(sent);
	};
	/** Sends our own slots before `end`, and those that follow at once. */
	const advance = (end: number) => {
		for (let slot = slots[next]; slot && (next < end || !slot.shown); slot = slots[++next])
			if (!slot.shown) send(slot.message, slot);
	};
	for (const message of messages) {
		const isPrompt = message.role === "system";
		if (result.length > 0 || !isPrompt) advance(0);
		const place = placeOf(message);
		if (place === undefined || (place < 0 && isPrompt)) send(message);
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
function restore(message: AgentMessage, slot: Slot | undefined, remote: boolean): AgentMessage {
	if (message.role === "assistant") {
		// Pi drops the encrypted reasoning of other models, with the item ids that depend on it.
		if (slot?.refused) return { ...message, model: "" };
		// Pi adds configuration updates of its own for changes from this level.
		if (slot?.effort && !message.providerThinkingLevel) return { ...message, providerThinkingLevel: slot.effort };
	} else if (message.role === "toolResult" && remote && !slot?.refused && isRecord(message.details)) {
		const result = message.details.codexHistoryNotes;
		if (isRecord(result) && typeof result.encrypted_output === "string" && message.content.length > 0)
			return {
				...message,
				content: message.content.with(0, { type: "text", text: seal("encrypted", result.encrypted_output) }),
			};
	}
	return message;
}
