/** One request over HTTP, answered by server-sent events. */
import { promisify } from "node:util";
import { zstdCompress } from "node:zlib";
import { createParser } from "eventsource-parser";
import { parseEvent } from "./events.ts";
import { httpFailure, networkFailure, timeoutFailure } from "./failure.ts";
import { RepeatFilter } from "./repeats.ts";
import type { Delivery, IncomingResponse, StreamEvent, WireRequest } from "./types.ts";

/** Reads a finished body to its end if that is near, because only then can the next request reuse the connection. */
function release(reader: Pick<ReadableStreamDefaultReader, "read" | "cancel">): void {
	const cancel = () => reader.cancel().catch(() => {});
	setTimeout(cancel, 250).unref();
	reader.read().then(cancel, () => {});
}

async function* asStream(response: unknown): AsyncIterable<StreamEvent[]> {
	yield [{ type: "response.completed", response }];
}

export async function postRequest(request: WireRequest, delivery: Delivery): Promise<IncomingResponse> {
	const { idleTimeoutMs, signal, fetch: send = fetch } = delivery;
	const stall = new AbortController();
	async function inTime<T>(work: Promise<T>, what: string): Promise<T> {
		const timer = setTimeout(() => stall.abort(timeoutFailure(what, idleTimeoutMs)), idleTimeoutMs);
		try {
			return await work;
		} catch (error) {
			throw networkFailure(stall.signal.reason ?? error);
		} finally {
			clearTimeout(timer);
		}
	}

	const json = JSON.stringify(request.body);
	const sending = send(request.url, {
		method: "POST",
		headers: request.compress ? { ...request.headers, "content-encoding": "zstd" } : request.headers,
		body: request.compress ? await promisify(zstdCompress)(json) : json,
		signal: signal ? AbortSignal.any([signal, stall.signal]) : stall.signal,
	});
	const response = await inTime(sending, "the response headers");
	const headers = Object.fromEntries(response.headers);
	if (!response.ok || !response.body)
		throw httpFailure(response.status, headers, await inTime(response.text(), "the error text").catch(() => ""));

	if (request.unary) return { headers, batches: asStream(await inTime(response.json(), "the response")) };

	const reader = response.body.getReader();
	async function* batches(): AsyncIterable<StreamEvent[]> {
		const texts: string[] = [];
		const repeats = new RepeatFilter();
		const decoder = new TextDecoder();
		const parser = createParser({ onEvent: ({ data }) => data && data !== "[DONE]" && texts.push(data) });
		try {
			for (let ended = false; !ended; ) {
				const { done, value } = await inTime(reader.read(), "the response");
				ended = done;
				// The last event may lack its blank line.
				parser.feed(done ? "\n\n" : decoder.decode(value, { stream: true }));
				const events = texts
					.splice(0)
					.map(parseEvent)
					.filter((event) => !repeats.isRepeat(event));
				if (events.length > 0) yield events;
			}
		} finally {
			release(reader);
		}
	}
	return { headers, batches: batches() };
}
