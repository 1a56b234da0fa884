/** Mends history that the server would refuse on every later turn. The same history always gets the same repair. */
import { createHash } from "node:crypto";
import { mapImages, repairImage } from "./images.ts";
import type { Item } from "./types.ts";

/** Each kind of call, and how its item id begins. */
const CALL_TYPES = new Map([
	["function_call", "fc"],
	["custom_tool_call", "ctc"],
]);
const OUTPUT_TYPES = new Set(["function_call_output", "custom_tool_call_output"]);

const MAX_CALL_ID_LENGTH = 64;
const MAX_ARGUMENTS_BYTES = 2 ** 20;
/** How much of oversized arguments the model still gets to see. */
const KEPT_ARGUMENTS_LENGTH = 2000;

/** Older Pi releases keep a call's id when a change of model turns it into the other kind. */
function repairItemId(item: Item): Item {
	const prefix = CALL_TYPES.get(item.type ?? "");
	return prefix && typeof item.id === "string" && !item.id.startsWith(prefix) ? { ...item, id: undefined } : item;
}

/** A call and its outputs get the same short id, and two long ids with one beginning stay apart. */
function repairCallId(item: Item): Item {
	const { call_id: id } = item;
	if (typeof id !== "string" || id.length <= MAX_CALL_ID_LENGTH) return item;
	return { ...item, call_id: `call_${createHash("sha256").update(id).digest("hex").slice(0, 40)}` };
}

function repairCallName(item: Item): Item {
	const { type = "", name } = item;
	if (!CALL_TYPES.has(type) || /^[\w-]{1,64}$/.test(String(name))) return item;
	return {
		...item,
		name:
			String(name)
				.replace(/[^\w-]/g, "_")
				.slice(0, 64) || "unnamed",
	};
}

function repairArguments(item: Item): Item {
	const field = item.type === "function_call" ? "arguments" : "input";
	const text = item[field];
	// Counting bytes reads the whole text, and a UTF-16 unit is at most three of them.
	if (typeof text !== "string" || text.length * 3 <= MAX_ARGUMENTS_BYTES) return item;
	const bytes = Buffer.byteLength(text);
	if (bytes <= MAX_ARGUMENTS_BYTES) return item;
	const note = `This call had ${bytes} bytes of input, too much to show again. It began:`;
	const beginning = text.slice(0, KEPT_ARGUMENTS_LENGTH).toWellFormed();
	return { ...item, [field]: field === "input" ? `(${note})\n${beginning}` : JSON.stringify({ note, beginning }) };
}

export const isFromModel = ({ role, type }: Item) => role === "assistant" || Boolean(type?.endsWith("_call"));
/** Some other providers send reasoning as plain `content`, and want it back. */
const isBare = ({ encrypted_content, content }: Item) => !encrypted_content && !Object(content).length;

/**
 * Leaves out reasoning that holds nothing to replay, and reasoning that no message or call follows. The server pairs
 * an item's id with the reasoning before it, so the items that followed bare reasoning lose their ids.
 */
function dropUnusableReasoning(input: Item[]): Item[] {
	const kept: Item[] = [];
	let pendingReasoning: Item[] = [];
	let afterBare = false;
	for (const item of input) {
		if (item.type === "reasoning") {
			afterBare = isBare(item);
			if (!afterBare) pendingReasoning.push(item);
			continue;
		}
		if (isFromModel(item)) kept.push(...pendingReasoning);
		else afterBare = false;
		pendingReasoning = [];
		const hasOwnContent = item.role === "assistant" || CALL_TYPES.has(item.type ?? "");
		kept.push(afterBare && hasOwnContent ? { ...item, id: undefined } : item);
	}
	return kept;
}

/** An output whose call is gone still tells the model something. */
function orphanAsMessage({ output }: Item): Item {
	const parts = Array.isArray(output) ? output : [{ type: "input_text", text: String(output) }];
	const readable = parts.filter((part) => part.type !== "encrypted_content");
	return { role: "user", content: [{ type: "input_text", text: "Output of an earlier tool call:" }, ...readable] };
}

/** Mends each item by itself, then pairs each call with one output of its own kind. */
export function repairInput(input: Item[]): Item[] {
	const repaired: Item[] = [];
	const unanswered = new Map<unknown, Item>();
	const calls = new Map<unknown, Item>();
	for (const original of dropUnusableReasoning(input)) {
		const item = repairArguments(repairCallName(repairCallId(repairItemId(mapImages(original, repairImage)))));
		const { type = "", call_id } = item;
		if (CALL_TYPES.has(type)) {
			unanswered.set(call_id, item);
			calls.set(call_id, item);
		}
		if (!OUTPUT_TYPES.has(type)) {
			repaired.push(item);
			continue;
		}
		// A Code Mode script can add further outputs to a call that has been answered. Only those have a name.
		const call = (item.name ? calls : unanswered).get(call_id);
		unanswered.delete(call_id);
		if (!call) repaired.push(orphanAsMessage(item));
		else repaired.push(type.startsWith(String(call.type)) ? item : { ...item, type: `${call.type}_output` });
	}
	if (unanswered.size === 0) return repaired;
	return repaired.flatMap<Item>((item) =>
		unanswered.get(item.call_id) === item
			? [item, { type: `${item.type}_output`, call_id: item.call_id, output: "No result provided" }]
			: item,
	);
}
