/** What fits: the user messages kept beside a checkpoint, and a compaction request that has grown too large. */

import { BYTES_PER_TOKEN, cutMiddle } from "../../common/cut.ts";
import { isRecord } from "../../common/values.ts";
import type { Item } from "../entries.ts";

const IMAGE_TOKENS = 1844;
/** Less than this much of a message is not worth keeping. */
const SHORTEST_CLIP_TOKENS = 250;
const NO_IMAGE = { type: "input_text", text: "[image left out]" };

export interface Budget {
	tokens: number;
	imageBytes: number;
}

const fieldOf = (item: Item) => ("output" in item ? "output" : "content");

export function partsOf(item: Item): Item[] {
	const value = item[fieldOf(item)];
	if (typeof value === "string") return [{ type: "input_text", text: value }];
	return Array.isArray(value) ? value.filter(isRecord) : [];
}

const lengthOf = (value: unknown) => (typeof value === "string" ? Buffer.byteLength(value) : 0);
const sum = <T>(list: T[], size: (value: T) => number) => list.reduce((total, value) => total + size(value), 0);
const imageBytesOf = (item: Item) => sum(partsOf(item), (part) => lengthOf(part.image_url));

/** Encrypted state is not counted: its size says little about its tokens. */
export function tokensOf(item: Item): number {
	const parts = sum(partsOf(item), (part) => (part.image_url ? IMAGE_TOKENS * BYTES_PER_TOKEN : lengthOf(part.text)));
	const tools = item.tools ? JSON.stringify(item.tools).length : 0;
	return Math.ceil((parts + tools + lengthOf(item.arguments) + lengthOf(item.input)) / BYTES_PER_TOKEN);
}

function withoutImages(item: Item): Item {
	if (imageBytesOf(item) === 0) return item;
	return { ...item, [fieldOf(item)]: partsOf(item).map((part) => (part.image_url ? NO_IMAGE : part)) };
}

/** A message cut to about `tokens`, each of its texts in proportion. */
function shortened(message: Item, tokens: number): Item {
	const plain = withoutImages(message);
	const share = Math.min(1, tokens / tokensOf(plain));
	const clip = (text: string) => cutMiddle(text, Math.floor(lengthOf(text) * share));
	const content = partsOf(plain).map((part) =>
		typeof part.text === "string" ? { ...part, text: clip(part.text) } : part,
	);
	return { ...plain, content };
}

/**
 * The newest messages that fit the budget, oldest first. The first one that does not fit whole is shortened in its
 * middle.
 */
export function keepNewest(messages: Item[], budget: Budget): Item[] {
	const kept: Item[] = [];
	let left = budget.tokens;
	let imageBytes = 0;
	for (const original of messages.toReversed()) {
		imageBytes += imageBytesOf(original);
		const message = imageBytes > budget.imageBytes ? withoutImages(original) : original;
		if (tokensOf(message) > left) {
			if (left >= SHORTEST_CLIP_TOKENS) kept.push(shortened(message, left));
			break;
		}
		kept.push(message);
		left -= tokensOf(message);
	}
	return kept.reverse();
}

/** Gives up old images, then old tool output, then the middle of long messages, until the input is within budget. */
export function shrinkToBudget(input: Item[], budget: Budget): Item[] {
	const items = [...input];
	let tokens = sum(items, tokensOf);
	let imageBytes = sum(items, imageBytesOf);
	const overTokens = () => tokens > budget.tokens;
	function shrinkWhile(over: () => boolean, shrink: (item: Item) => Item | false): void {
		for (const [index, item] of items.entries()) {
			if (!over()) return;
			const smaller = shrink(item);
			if (!smaller) continue;
			tokens += tokensOf(smaller) - tokensOf(item);
			imageBytes += imageBytesOf(smaller) - imageBytesOf(item);
			items[index] = smaller;
		}
	}
	shrinkWhile(() => imageBytes > budget.imageBytes, withoutImages);
	shrinkWhile(
		overTokens,
		(item) => "output" in item && tokensOf(item) > 20 && { ...item, output: "[output left out]" },
	);
	shrinkWhile(overTokens, withoutImages);
	shrinkWhile(overTokens, (item) => {
		const target = Math.max(SHORTEST_CLIP_TOKENS, tokensOf(item) - (tokens - budget.tokens) - 20);
		return (
			(item.role === "user" || item.role === "assistant") && tokensOf(item) > target + 20 && shortened(item, target)
		);
	});
	return items;
}
