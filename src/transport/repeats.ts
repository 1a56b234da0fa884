/** Servers and proxies sometimes send an event twice. A repeated call would run twice, and a repeated end cut a reply. */
import { finishes } from "./events.ts";
import type { StreamEvent } from "./types.ts";

const ITEM_ADDED = "response.output_item.added";
const ITEM_EVENTS = new Set([ITEM_ADDED, "response.output_item.done"]);

/** A call is the same call at any position. Other items are told apart by position too, as some proxies reuse ids. */
function identity({ type, item, output_index }: StreamEvent): string {
	const { id, call_id, name } = Object(item);
	return JSON.stringify([type, id, name, call_id || output_index]);
}

/** Follows the responses on one connection, which may carry the tail of one response into the next. */
export class RepeatFilter {
	/** The item events seen in this response, and in the one before it. */
	#items = new Set<string>();
	#previousItems = new Set<string>();
	/** The id from this response's `response.created`, once that has come. */
	#responseId?: string;
	#previousResponseId?: string;

	/** Call it with every event in the order of arrival. */
	isRepeat(event: StreamEvent): boolean {
		if (event.delta !== undefined) return false;
		const id: string | undefined = Object(event.response).id;
		if (event.type === "response.created") this.#responseId = id ?? "";
		if (ITEM_EVENTS.has(event.type)) return this.#isRepeatedItem(event);
		if (!finishes(event)) return false;

		// A server that names no id at the start, and uses one id for all responses, must still be able to end them.
		const couldBeOurs = this.#responseId ? id === this.#responseId : this.#items.size > 0;
		if (id !== undefined && id === this.#previousResponseId && !couldBeOurs) return true;
		[this.#previousItems, this.#items] = [this.#items, new Set()];
		[this.#previousResponseId, this.#responseId] = [id, undefined];
		return false;
	}

	#isRepeatedItem(event: StreamEvent): boolean {
		const key = identity(event);
		const start = identity({ ...event, type: ITEM_ADDED });
		// Once a response has begun, an item with an old id is new only if it has been announced again.
		const endsOldItem = key !== start && this.#previousItems.has(start) && !this.#items.has(start);
		const fromPreviousResponse = this.#previousItems.has(key) && (this.#responseId === undefined || endsOldItem);
		if (fromPreviousResponse || this.#items.has(key)) return true;
		this.#items.add(key);
		return false;
	}
}
