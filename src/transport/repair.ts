/** Mends history that the server would refuse on every later turn. The same history always gets the same repair. */
import type { Item } from "./types.ts";

/** Each kind of call, and how its item id begins. */
const CALLS = new Map([
	["function_call", "fc"],
	["custom_tool_call", "ctc"],
]);
const OUTPUTS = new Set(["function_call_output", "custom_tool_call_output"]);
/** How the base64 of each accepted format begins. */
const SIGNATURES = Object.entries({ png: "iVBORw0KGg", jpeg: "/9j/", gif: "R0lGOD", webp: "UklGR" });

export const UNREADABLE_IMAGE: Item = { type: "input_text", text: "(image omitted: the model cannot read it)" };

/** The item with each of its images replaced, or the same item when it has none. */
export function mapImages(item: Item, replace: (image: Item) => Item): Item {
	const field = item.output === undefined ? "content" : "output";
	const parts = item[field];
	if (!Array.isArray(parts) || !parts.some((part) => part.type === "input_image")) return item;
	return { ...item, [field]: parts.map((part) => (part.type === "input_image" ? replace(part) : part)) };
}

function repairImage(image: Item): Item {
	const url = String(image.image_url);
	if (!url.startsWith("data:")) return image;
	const start = url.indexOf(",") + 1;
	const [format] = SIGNATURES.find(([, signature]) => url.startsWith(signature, start)) ?? [];
	if (!format) return UNREADABLE_IMAGE;
	const label = `data:image/${format};base64,`;
	return url.startsWith(label) ? image : { ...image, image_url: label + url.slice(start) };
}

/** Older Pi releases keep a call's id when a change of model turns it into the other kind. */
function repairId(item: Item): Item {
	const prefix = CALLS.get(item.type ?? "");
	return prefix && typeof item.id === "string" && !item.id.startsWith(prefix) ? { ...item, id: undefined } : item;
}

/** An output whose call is gone still tells the model something. */
function asMessage({ output }: Item): Item {
	const parts = Array.isArray(output) ? output : [{ type: "input_text", text: String(output) }];
	const readable = parts.filter((part) => part.type !== "encrypted_content");
	return { role: "user", content: [{ type: "input_text", text: "Output of an earlier tool call:" }, ...readable] };
}

/** Pairs each call with one output of its own kind, and replaces images that are not images. */
export function repairInput(input: Item[]): Item[] {
	const repaired: Item[] = [];
	const open = new Map<unknown, Item>();
	const calls = new Map<unknown, Item>();
	for (const original of input) {
		const item = repairId(mapImages(original, repairImage));
		const { type = "", call_id } = item;
		if (CALLS.has(type)) {
			open.set(call_id, item);
			calls.set(call_id, item);
		}
		if (!OUTPUTS.has(type)) {
			repaired.push(item);
			continue;
		}
		// A cell's notice is a further output of its call, told apart by its name.
		const call = (item.name ? calls : open).get(call_id);
		open.delete(call_id);
		if (!call) repaired.push(asMessage(item));
		else repaired.push(type.startsWith(String(call.type)) ? item : { ...item, type: `${call.type}_output` });
	}
	if (open.size === 0) return repaired;
	return repaired.flatMap<Item>((item) =>
		open.get(item.call_id) === item
			? [item, { type: `${item.type}_output`, call_id: item.call_id, output: "No result provided" }]
			: item,
	);
}
