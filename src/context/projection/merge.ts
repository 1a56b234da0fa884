/** Lays the messages that belong in a request over those that Pi and other extensions have prepared. */
import { isRecord } from "../../common/values.ts";
import type { AgentMessage } from "../entries.ts";
import { type Audience, present, promptFirst } from "./present.ts";
import { seal } from "./seal.ts";

/** One message that belongs in the request. */
export interface PlannedMessage {
	message: AgentMessage;
	/** Pi's own list has it, so it is sent as other extensions' hooks left it, or not at all if they removed it. */
	fromPi?: boolean;
	/**
	 * Set when we read it from the stored session, so that no hook has seen it. It identifies the message within a run.
	 */
	storedKey?: string;
	/** The server has rejected encrypted state from messages up to this time. */
	rejected?: boolean;
	/** For sessions of pi-codex-conversion: the reasoning effort that their last configuration update set. */
	effort?: string;
}

/** Hooks get copies of the messages, so a message is recognised by the fields that hooks leave alone. */
function keyOf(message: AgentMessage): string {
	const name = message.role === "toolResult" ? message.toolCallId : message.role === "custom" ? message.customType : "";
	return `${message.role} ${message.timestamp} ${name}`;
}

/** Returns a lookup from a copy of a message to the value that was paired with it. Each value is found only once. */
export function createMatcher<T>(pairs: [AgentMessage, T][]): (message: AgentMessage) => T | undefined {
	const waiting = Map.groupBy(pairs.toReversed(), ([message]) => keyOf(message));
	return (message) => waiting.get(keyOf(message))?.pop()?.[1];
}

/**
 * `fromPi` is what Pi put in context, and `messages` the same after other extensions' hooks. What those added, changed
 * or removed stays so, as does Pi's prompt state.
 */
export function merge(
	messages: AgentMessage[],
	fromPi: AgentMessage[],
	planned: PlannedMessage[],
	to: Audience,
	remote: boolean,
): AgentMessage[] {
	const places = new Map(planned.map(({ message }, index) => [message, index]));
	const summaryAt = planned.findIndex((item) => item.fromPi && item.message.role === "compactionSummary");
	/** Where one of Pi's messages is in the plan: -1 if it does not belong, undefined if a hook added it. */
	const placeOf = createMatcher(
		fromPi.map((message) => [message, message.role === "compactionSummary" ? summaryAt : (places.get(message) ?? -1)]),
	);

	const result: AgentMessage[] = [];
	let next = 0;
	const send = (message: AgentMessage, item?: PlannedMessage) => {
		const sent = present(prepareReplay(message, item, remote), to);
		if (sent) result.push(sent);
	};
	/** Sends the planned messages that Pi lacks, up to index `end` and then up to the next one that Pi has. */
	const advance = (end: number) => {
		for (let item = planned[next]; item && (next < end || !item.fromPi); item = planned[++next])
			if (!item.fromPi) send(item.message, item);
	};
	for (const message of messages) {
		const isPrompt = message.role === "system";
		if (result.length > 0 || !isPrompt) advance(0);
		const place = placeOf(message);
		if (place === undefined || (place < 0 && isPrompt)) send(message);
		else if (place >= 0) {
			advance(place);
			send(message, planned[place]);
			next = Math.max(next, place + 1);
		}
	}
	advance(planned.length);
	return promptFirst(result, messages, to);
}

/** Gives a message what Pi's conversion needs to replay it. */
function prepareReplay(message: AgentMessage, item: PlannedMessage | undefined, remote: boolean): AgentMessage {
	if (message.role === "assistant") {
		// Pi drops the encrypted reasoning of other models, with the item ids that depend on it.
		if (item?.rejected) return { ...message, model: "" };
		// Pi adds configuration updates of its own for changes from this level.
		if (item?.effort && !message.providerThinkingLevel) return { ...message, providerThinkingLevel: item.effort };
	} else if (message.role === "toolResult" && remote && !item?.rejected && isRecord(message.details)) {
		const result = message.details.codexHistoryNotes;
		if (isRecord(result) && typeof result.encrypted_output === "string" && message.content.length > 0)
			return {
				...message,
				content: message.content.with(0, { type: "text", text: seal("encrypted", result.encrypted_output) }),
			};
	}
	return message;
}
