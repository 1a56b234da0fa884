/**
 * Borrows Pi's Responses codec, which Pi does not export, by calling a provider's stream function with our own `fetch`.
 *
 * Assumes that with `transport: "sse"` the function shows its body to `onPayload`, sends through `options.fetch`, and
 * parses the answer as server-sent events, storing each reasoning item as it came.
 *
 * If it does not, `renderRequest` rejects with `CodecUnavailable`. The transport then warns, and leaves the session's requests
 * to Pi. All that can have been sent by then is a body without any of the conversation.
 */
import type { AssistantMessage, AssistantMessageEvent, SimpleStreamOptions } from "@earendil-works/pi-ai";
import { isRecord } from "../../src/common/values.ts";
import type { HeaderMap, Item, RequestBody, StreamEvent } from "../../src/transport/types.ts";
import { callCodec, type ProviderCall } from "./stream-entry.ts";

export class CodecUnavailable extends Error {}

export interface RenderedRequest {
	url: string;
	headers: HeaderMap;
	body: RequestBody;
}

/** Handed back to Pi in place of the real body, so that Pi does not serialise and compress the history for nothing. */
const EMPTY_BODY = { stream: true };
const KNOWN_TO_PI = new Set(["reasoning", "message", "function_call", "custom_tool_call"]);
const NOT_SENT = new Error("The request was not sent.");

type Fetch = (url: unknown, init?: RequestInit) => Promise<Response>;

/** Calls the codec so that it sends through `send` alone, once, and tells none of the caller's hooks. */
function callWithFetch(call: ProviderCall, onPayload: SimpleStreamOptions["onPayload"], send: Fetch) {
	const silenced = { signal: undefined, timeoutMs: undefined, onResponse: undefined, onProviderStreamEvent: undefined };
	const options = { ...call.options, ...silenced, maxRetries: 0, onPayload, fetch: send as typeof fetch };
	return callCodec({ ...call, options: { ...options, transport: "sse" } });
}

/** The request that Pi would send. The caller's `onPayload` has not run on it. */
export function renderRequest(call: ProviderCall): Promise<RenderedRequest> {
	return new Promise((resolve, reject) => {
		let body: RequestBody | undefined;
		const keep = (payload: unknown) => {
			body = payload as RequestBody;
			return EMPTY_BODY;
		};
		const stream = callWithFetch(call, keep, async (url, init) => {
			const { "content-encoding": _encoding, ...headers } = Object.fromEntries(new Headers(init?.headers));
			if (Array.isArray(body?.input)) resolve({ url: String(url), headers, body });
			else reject(new CodecUnavailable("Pi did not show the request's body."));
			// Pi's error handling can wait until the request is on its way.
			await new Promise(setImmediate);
			throw NOT_SENT;
		});
		// An error before there is a body, such as a missing key, is the caller's. After it, our `fetch` must have run.
		const unsent = ({ errorMessage }: AssistantMessage) =>
			body || !errorMessage
				? new CodecUnavailable(`Pi did not use the given fetch (${errorMessage}).`)
				: new Error(errorMessage);
		stream.result().then((message) => reject(unsent(message)), reject);
	});
}

export interface Parser {
	push(events: StreamEvent[]): void;
	/** The message so far. It is an error unless a closing event was pushed. */
	finish(): Promise<AssistantMessage>;
}

/** Parses one response. `forward` gets each of Pi's events but the last. */
export function startParser(call: ProviderCall, forward: (event: AssistantMessageEvent) => void): Parser {
	const response = Promise.withResolvers<Response>();
	response.promise.catch(() => {});
	let pipe: ReadableStreamDefaultController<Uint8Array> | undefined;
	const body = new ReadableStream<Uint8Array>({
		start: (controller) => {
			pipe = controller;
		},
		cancel: () => {
			pipe = undefined;
		},
	});
	const answer = new Response(body, { headers: { "content-type": "text/event-stream" } });
	// The parser needs only the tool declarations.
	const context = { ...call.context, messages: call.context.messages.filter(({ role }) => role === "system") };
	const stream = callWithFetch(
		{ ...call, context },
		() => EMPTY_BODY,
		() => response.promise,
	);

	const parsed = (async () => {
		for await (const event of stream) if (event.type !== "done" && event.type !== "error") forward(event);
		const message = await stream.result();
		for (const block of message.content)
			if (block.type === "thinking") block.thinkingSignature = unwrapSignature(block.thinkingSignature);
		return Object.assign(message, { api: call.model.api, durationMs: undefined });
	})();

	return {
		push(events) {
			pipe?.enqueue(Buffer.from(events.map((event) => `data: ${JSON.stringify(wrapUnknownItem(event))}\n\n`).join("")));
			response.resolve(answer);
		},
		finish() {
			response.reject(NOT_SENT);
			pipe?.close();
			pipe = undefined;
			return parsed;
		},
	};
}

/** A hosted search is replayed without its sources and results. */
function replayForm(item: Item): Item {
	if (item.type !== "web_search_call") return item;
	const { type, id, status, action } = item;
	return { type, id, status, action: isRecord(action) ? { ...action, sources: undefined } : action };
}

/** Pi drops items that it does not know, but keeps reasoning as it came. So such an item travels inside a reasoning item. */
function wrapUnknownItem(event: StreamEvent): StreamEvent {
	const { item } = event;
	if (event.type !== "response.output_item.done" || !isRecord(item) || KNOWN_TO_PI.has(String(item.type))) return event;
	return { ...event, item: { carried: replayForm(item), type: "reasoning", id: item.id, summary: [] } };
}

/** Pi replays a thinking block's signature as an input item. With the real item there, it does so without us too. */
function unwrapSignature(signature: string | undefined): string | undefined {
	return signature?.startsWith('{"carried":') ? JSON.stringify(JSON.parse(signature).carried) : signature;
}
