/** The JSON on a call's data channel. */
import * as v from "valibot";

export type Speaker = "user" | "assistant";

export type CallEvent =
	| { type: "began"; speaker: Speaker }
	| { type: "words"; speaker: Speaker; text: string }
	| { type: "ended"; speaker: Speaker; text: string }
	| { type: "task"; id: string; text: string }
	| { type: "error"; text: string };

/** Text for the voice model. It tells the user what is `speakable`, and takes `commentary` as silent background. */
export interface Utterance {
	channel: "speakable" | "commentary";
	text: string;
	/** The id of the task that this answers. */
	task?: string;
}

const optionalText = v.nullish(v.string(), "");
const turn = v.object({ role: v.picklist(["user", "assistant"]), transcript: optionalText });
const Incoming = v.variant("type", [
	v.object({
		type: v.picklist(["input_transcript.added", "output_transcript.added"]),
		item: v.object({ text: v.string() }),
	}),
	v.object({ type: v.picklist(["turn.created", "turn.done"]), turn }),
	v.object({
		type: v.literal("delegation.created"),
		item: v.object({
			id: v.string(),
			target: v.literal("client"),
			content: v.array(v.object({ type: v.string(), text: optionalText })),
		}),
	}),
	v.object({ type: v.literal("error"), message: optionalText, error: v.nullish(v.object({ message: optionalText })) }),
]);

/** Undefined for acknowledgements, and for whatever else the service may send. */
export function readEvent(json: string): CallEvent | undefined {
	const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), Incoming), json);
	if (!parsed.success) return undefined;
	const event = parsed.output;
	switch (event.type) {
		case "input_transcript.added":
			return { type: "words", speaker: "user", text: event.item.text };
		case "output_transcript.added":
			return { type: "words", speaker: "assistant", text: event.item.text };
		case "turn.created":
			return { type: "began", speaker: event.turn.role };
		case "turn.done":
			return { type: "ended", speaker: event.turn.role, text: event.turn.transcript };
		case "delegation.created": {
			const parts = event.item.content.filter((part) => part.type === "input_text");
			return { type: "task", id: event.item.id, text: parts.map((part) => part.text).join("") };
		}
		case "error":
			return { type: "error", text: event.message || event.error?.message || "The service gave no reason." };
	}
}

const EVENT_TEXT_BYTES = 500;

/** The events that carry an utterance, cut between characters. */
export function writeEvents({ channel, text, task }: Utterance): string[] {
	const head = task
		? { type: "delegation.context.append", delegation_item_id: task }
		: { type: "session.context.append" };
	const encoder = new TextEncoder();
	const room = new Uint8Array(EVENT_TEXT_BYTES);
	const events = [];
	for (let rest = text; rest; ) {
		const { read } = encoder.encodeInto(rest, room);
		events.push(JSON.stringify({ ...head, channel, content: [{ type: "input_text", text: rest.slice(0, read) }] }));
		rest = rest.slice(read);
	}
	return events;
}
