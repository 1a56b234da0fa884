/**
 * Pi's messages cannot express raw Responses items, so those travel through its conversion as sealed text, which
 * `unseal` swaps in the request body. The seal is random, so that no text from outside can pass for one.
 */
import { isRecord } from "../../common/values.ts";
import type { Item } from "../entries.ts";

const SEAL = `${crypto.randomUUID()}:`;

export function seal(kind: "developer" | "checkpoint" | "encrypted" | "effort", value: string): string {
	return `${SEAL}${kind}:${value}`;
}

export function isSealedCheckpoint(text: string): boolean {
	return text.startsWith(seal("checkpoint", ""));
}

function readSeal(item: Item | undefined): { kind: string; value: string; images: unknown[] } | undefined {
	const parts = item?.role === "user" ? item.content : item?.output;
	const text: unknown = Array.isArray(parts) ? parts[0]?.text : parts;
	if (typeof text !== "string" || !text.startsWith(SEAL)) return undefined;
	const end = text.indexOf(":", SEAL.length);
	const images = Array.isArray(parts) ? parts.slice(1) : [];
	return { kind: text.slice(SEAL.length, end), value: text.slice(end + 1), images };
}

/** For a sealed change of reasoning effort: the effort that the session began with, and the new one. */
function effortsOf(item: Item | undefined): string[] | undefined {
	const sealed = readSeal(item);
	return sealed?.kind === "effort" ? sealed.value.split(" ") : undefined;
}

/** `checkpoints` holds the items of each sealed checkpoint, by entry id. */
export function unseal<Body extends { input: Item[]; reasoning?: unknown }>(
	body: Body,
	checkpoints: ReadonlyMap<string, Item[]>,
): Body {
	const { reasoning } = body;
	const updates = body.input.filter(effortsOf).map(effortsOf);
	// Effort updates override the request's own effort, so they are sent only if the last one agrees with it.
	const replays = isRecord(reasoning) && updates.length > 0 && reasoning.effort === updates.at(-1)?.[1];
	const input = body.input.flatMap<Item>((item, index) => {
		const sealed = readSeal(item);
		if (!sealed) return item;
		const { kind, value, images } = sealed;
		if (kind === "developer") return { role: "developer", content: value };
		if (kind === "encrypted")
			return { ...item, output: [{ type: "encrypted_content", encrypted_content: value }, ...images] };
		if (kind === "effort") {
			const isKept = replays && !effortsOf(body.input[index + 1]);
			return isKept ? { type: "configuration_update", reasoning: { effort: effortsOf(item)?.[1] } } : [];
		}
		const items = checkpoints.get(value);
		if (!items) throw new Error("The request names a checkpoint that is no longer loaded.");
		return items;
	});
	return { ...body, input, ...(replays && { reasoning: { ...reasoning, effort: updates[0]?.[0] } }) };
}
