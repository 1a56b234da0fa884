/** Borrows Pi's request builder and response parser, by calling its stream function with a `fetch` of our own. */
import type { AssistantMessage, AssistantMessageEvent, SimpleStreamOptions } from "@earendil-works/pi-ai";
import { disguise, reveal } from "../../src/transport/events.ts";
import type { HeaderMap, RequestBody, StreamEvent } from "../../src/transport/types.ts";
import { type Call, callCodec } from "./routes.ts";

export interface Rendered {
	url: string;
	headers: HeaderMap;
	body: RequestBody;
}

/** Stands in for the body, so that Pi does not serialise and compress the history for nothing. */
const EMPTY_BODY = { stream: true };
const NOT_SENT = new Error("The request was not sent.");

type Fetch = (url: unknown, init?: RequestInit) => Promise<Response>;

function borrow(call: Call, onPayload: SimpleStreamOptions["onPayload"], send: Fetch) {
	const silenced = { signal: undefined, timeoutMs: undefined, onResponse: undefined, onProviderStreamEvent: undefined };
	const options = { ...call.options, ...silenced, maxRetries: 0, onPayload, fetch: send as typeof fetch };
	return callCodec({ ...call, options: { ...options, transport: "sse" } });
}

/** The request that Pi would send. The caller's `onPayload` has not run on it. */
export function render(call: Call): Promise<Rendered> {
	return new Promise((resolve, reject) => {
		let body: RequestBody;
		const keep = (payload: unknown) => {
			body = payload as RequestBody;
			return EMPTY_BODY;
		};
		const stream = borrow(call, keep, async (url, init) => {
			const { "content-encoding": _encoding, ...headers } = Object.fromEntries(new Headers(init?.headers));
			resolve({ url: String(url), headers, body });
			// Pi's error handling can wait until the request is on its way.
			await new Promise(setImmediate);
			throw NOT_SENT;
		});
		stream.result().then(({ errorMessage }) => reject(new Error(errorMessage)), reject);
	});
}

export interface Parser {
	push(events: StreamEvent[]): void;
	/** The message so far. It is an error unless a closing event was pushed. */
	finish(): Promise<AssistantMessage>;
}

/** Parses one response. `forward` gets each of Pi's events but the last. */
export function startParser(call: Call, forward: (event: AssistantMessageEvent) => void): Parser {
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
	const stream = borrow(
		{ ...call, context },
		() => EMPTY_BODY,
		() => response.promise,
	);

	const parsed = (async () => {
		for await (const event of stream) if (event.type !== "done" && event.type !== "error") forward(event);
		const message = await stream.result();
		for (const block of message.content)
			if (block.type === "thinking") block.thinkingSignature = reveal(block.thinkingSignature);
		return Object.assign(message, { api: call.model.api, durationMs: undefined });
	})();

	return {
		push(events) {
			pipe?.enqueue(Buffer.from(events.map((event) => `data: ${JSON.stringify(disguise(event))}\n\n`).join("")));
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
