/** Reading stream events, and preparing them for Pi's parser. */
import { isRecord } from "../common/values.ts";
import { eventFailure, Failure, toHeaderMap } from "./failure.ts";
import type { FinishedResponse, HeaderMap, Item, StreamEvent } from "./types.ts";

const FINISHING = new Set(["response.completed", "response.done", "response.incomplete"]);

export function parseEvent(text: string): StreamEvent {
	try {
		const event = JSON.parse(text);
		if (typeof event.type !== "string") event.type = event.error ? "error" : "";
		return event;
	} catch {
		throw new Failure("network", "Connection error: the server sent an event that is not a JSON object");
	}
}

/** Whether an event ends its response. Nearly all events are deltas, so those are ruled out first. */
export function finishes({ type, delta }: StreamEvent): boolean {
	return delta === undefined && FINISHING.has(type);
}

/** Reads a response to its end. Its items come from their `done` events, because the closing event may list none. */
export async function readResponse(batches: AsyncIterable<StreamEvent[]>): Promise<FinishedResponse> {
	const output: Item[] = [];
	for await (const events of batches) {
		for (const event of events) {
			if (event.delta !== undefined) continue;
			const failure = eventFailure(event);
			if (failure) throw failure;
			if (event.type === "response.output_item.done" && isRecord(event.item)) output.push(event.item);
			if (finishes(event)) return { output, ...Object(event.response), ...(output.length > 0 && { output }) };
		}
	}
	throw new Failure("network", "The stream ended before a terminal response event");
}

/** Joins neighbouring deltas of the same text into one, because Pi's work for each delta grows with the text so far. */
export function mergeDeltas(events: StreamEvent[]): StreamEvent[] {
	const merged: StreamEvent[] = [];
	let run: StreamEvent | undefined;
	for (const event of events) {
		if (typeof event.delta !== "string") {
			run = undefined;
			merged.push(event);
		} else if (
			run?.type === event.type &&
			run.output_index === event.output_index &&
			run.item_id === event.item_id &&
			run.content_index === event.content_index &&
			run.summary_index === event.summary_index
		) {
			run.delta += event.delta;
		} else {
			run = { ...event };
			merged.push(run);
		}
	}
	return merged;
}

/** The headers that an event carries. A socket has no other way to send them for each response. */
export function eventHeaders({ type, headers, response, delta }: StreamEvent): HeaderMap | undefined {
	if (delta !== undefined) return undefined;
	const carried =
		type === "response.metadata" || type === "codex.response.metadata" ? headers : Object(response).headers;
	return isRecord(carried) ? toHeaderMap(carried) : undefined;
}
