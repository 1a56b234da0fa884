/** Scripted model replies, and the event stream that each becomes. */
import type { Item, StreamEvent } from "../transport/types.ts";

export type { Item, StreamEvent };

/** The way back to the client, over either transport. */
export interface Channel {
	open(headers?: Record<string, string>): void;
	frame(event: StreamEvent): string;
	write(frames: (string | Uint8Array)[]): void;
	end(): void;
	/** Drops the connection, or closes a socket with a code. */
	cut(code?: number): void;
}

export interface Reply {
	items: Item[];
	usage?: { input?: number; cached?: number; cacheWrite?: number; output?: number };
	/** Characters per delta event. By default each item's text comes in one. */
	deltaSize?: number;
	/** Sent before the items, such as `codex.rate_limits`. */
	events?: StreamEvent[];
	/** HTTP headers, or on a socket a `response.metadata` event. */
	headers?: Record<string, string>;
	/** More fields for the finished response, such as `service_tier` or `status`. */
	response?: Item;
	/** Writes the events in place of the backend, for a test to pace or break the stream. */
	deliver?(events: StreamEvent[], channel: Channel): Promise<void> | void;
}

const newId = (prefix: string) => `${prefix}_${crypto.randomUUID().replaceAll("-", "").slice(0, 20)}`;

export function say(text: string): Item {
	const content = [{ type: "output_text", text, annotations: [] }];
	return { type: "message", id: newId("msg"), role: "assistant", status: "completed", phase: "final_answer", content };
}

/** A tool call: freeform for a string, a function call for anything else. */
export function call(name: string, input: unknown = {}): Item {
	const common = { call_id: newId("call"), name, status: "completed" };
	return typeof input === "string"
		? { type: "custom_tool_call", id: newId("ctc"), ...common, input }
		: { type: "function_call", id: newId("fc"), ...common, arguments: JSON.stringify(input) };
}

export function think(summary: string): Item {
	return {
		type: "reasoning",
		id: newId("rs"),
		summary: [{ type: "summary_text", text: summary }],
		encrypted_content: newId("enc"),
	};
}

/** How an item streams: its delta event, its text, and the fields that start empty. */
function streamedPart(item: Item): [event: string, text: string, empty: Item] | undefined {
	if (item.type === "function_call") return ["function_call_arguments", String(item.arguments), { arguments: "" }];
	if (item.type === "custom_tool_call") return ["custom_tool_call_input", String(item.input), { input: "" }];
	if (item.type === "message")
		return ["output_text", (item.content as { text: string }[])[0]?.text ?? "", { content: [] }];
	return undefined;
}

/** The fields of a response that no client of ours reads, but that OpenAI's types require. */
const RESPONSE_DEFAULTS = {
	object: "response",
	created_at: 0,
	access_programs: null,
	error: null,
	incomplete_details: null,
	instructions: null,
	metadata: null,
	output: [],
	parallel_tool_calls: true,
	temperature: null,
	tool_choice: "auto",
	tools: [],
	top_p: null,
};

export function toEvents(id: string, reply: Reply, model = "loopback"): StreamEvent[] {
	const { items, usage = {}, deltaSize = Infinity, events = [] } = reply;
	const begun = { ...RESPONSE_DEFAULTS, id, model, status: "in_progress" };
	const stream: StreamEvent[] = [{ type: "response.created", response: begun }, ...events];
	for (const [output_index, item] of items.entries()) {
		const [event, text, empty] = streamedPart(item) ?? ["", "", {}];
		stream.push({ type: "response.output_item.added", output_index, item: { ...item, ...empty } });
		for (let at = 0; at < text.length; at += deltaSize) {
			stream.push({
				type: `response.${event}.delta`,
				output_index,
				item_id: item.id,
				delta: text.slice(at, at + deltaSize),
				...(item.type === "message" && { content_index: 0, logprobs: [] }),
			});
		}
		stream.push({ type: "response.output_item.done", output_index, item });
	}
	const { input = 100, cached = 0, cacheWrite = 0, output = 5 } = usage;
	const counts = {
		input_tokens: input,
		input_tokens_details: { cached_tokens: cached, cache_write_tokens: cacheWrite },
		output_tokens: output,
		output_tokens_details: { reasoning_tokens: 0 },
		total_tokens: input + output,
	};
	const response = { ...begun, status: "completed", usage: counts, ...reply.response };
	stream.push({ type: `response.${response.status}`, response });
	return stream.map((event, sequence_number) => ({ ...event, sequence_number }));
}
