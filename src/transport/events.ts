/** Reading stream events, and preparing them for Pi's parser. */
import { isRecord } from "../common/values.ts";
import { eventFailure, Failure } from "./failure.ts";
import type { FinishedResponse, Item, StreamEvent } from "./types.ts";

const FINISHING = new Set(["response.completed", "response.done", "response.incomplete"]);
const KNOWN_TO_PI = new Set(["reasoning", "message", "function_call", "custom_tool_call"]);

export function parseEvent(text: string): StreamEvent {
	try {
		const event = JSON.parse(text);
		if (typeof event.type !== "string") event.type = event.error ? "error" : "";
		return event;
	} catch {
		throw new Failure("network", "Connection error: the server sent an event that is not a JSON object");
	}
}

/** Nearly all events are deltas, and ruling those out is cheaper than hashing their type. */
export function finishes({ type, delta }: StreamEvent): boolean {
	return delta === undefined && FINISHING.has(type);
}

/** Items come from their `done` events, because the closing event may list none. */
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

/** Joins each run of deltas to one part of one item. Pi's work for a delta grows with the text so far. */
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

/** A hosted search is replayed without its sources and results. */
function replayForm(item: Item): Item {
	if (item.type !== "web_search_call") return item;
	const { type, id, status, action } = item;
	return { type, id, status, action: isRecord(action) ? { ...action, sources: undefined } : action };
}

/** Pi drops items that it does not know, but keeps reasoning as it came. So such an item travels inside one. */
export function disguise(event: StreamEvent): StreamEvent {
	const { item } = event;
	if (event.type !== "response.output_item.done" || !isRecord(item) || KNOWN_TO_PI.has(String(item.type))) return event;
	return { ...event, item: { carried: replayForm(item), type: "reasoning", id: item.id, summary: [] } };
}

/** The signature under which Pi replays the real item, also without this extension. */
export function reveal(signature: string | undefined): string | undefined {
	return signature?.startsWith('{"carried":') ? JSON.stringify(JSON.parse(signature).carried) : signature;
}
