/**
 * An image that the server refuses would fail every later turn. A session entry names the item that holds it, and from
 * then on the model gets a note in its place, after a resume too.
 */
import { createHash } from "node:crypto";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { hasImages, mapImages, UNREADABLE_IMAGE } from "./images.ts";
import { isFromModel } from "./repair.ts";
import type { Item } from "./types.ts";

export const REFUSED_IMAGES_ENTRY = "pi-codex-refused-images";

/** The data of a session entry. */
export interface RefusedImages {
	protocol: 1;
	/** The fingerprints of the messages and tool outputs whose images are left out. */
	items: string[];
	tooLarge?: true;
}

const TOO_LARGE = /image_(file_)?too_large|\bpatches after processing|image\b.{0,60}\b(too large|exceeds)/i;
const OTHER_IMAGE_FAULT =
	/(invalid|unsupported|empty)[_ ](base64[_ ])?image|valid image|download_image|image_(url|parse_error|too_small|file_not_found|content_policy)/i;
const OVERSIZED_IMAGE: Item = {
	type: "input_text",
	text: "(image omitted: it is too large; try a smaller copy or a crop)",
};

export function describeImageRefusal(errorText: string): string {
	return `The server refused an image, so the model gets a note in its place: ${errorText}`;
}

/** Identifies a whole message or tool output, so that a good image that came with a bad one can be sent again later. */
function fingerprint(item: Item): string {
	const brief = mapImages(item, ({ image_url }) => ({ size: `${image_url}`.length, end: `${image_url}`.slice(-256) }));
	return createHash("sha256")
		.update(JSON.stringify([item.call_id, brief.output ?? brief.content]))
		.digest("hex");
}

/** The entry to store after `input` was refused with this error. Undefined when no image is at fault. */
export function findRefusedImages(input: Item[], errorText: string): RefusedImages | undefined {
	const tooLarge = TOO_LARGE.test(errorText);
	if (!tooLarge && !OTHER_IMAGE_FAULT.test(errorText)) return undefined;
	// The server accepted all that came before the model's last words, so newer images are suspected first.
	const newer = input.slice(input.findLastIndex(isFromModel) + 1).filter(hasImages);
	const items = (newer.length > 0 ? newer : input.filter(hasImages)).map(fingerprint);
	return items.length > 0 ? { protocol: 1, items, ...(tooLarge && { tooLarge }) } : undefined;
}

/** The input with notes for the images that the session's entries name. They are read only if there is an image. */
export function withoutRefusedImages(input: Item[], readEntries: () => SessionEntry[]): Item[] {
	if (!input.some(hasImages)) return input;
	const notes = new Map<string, Item>();
	for (const entry of readEntries()) {
		if (entry.type !== "custom" || entry.customType !== REFUSED_IMAGES_ENTRY) continue;
		const { items = [], tooLarge }: Partial<RefusedImages> = Object(entry.data);
		for (const item of items) notes.set(item, tooLarge ? OVERSIZED_IMAGE : UNREADABLE_IMAGE);
	}
	if (notes.size === 0) return input;
	return input.map((item) => {
		const note = hasImages(item) && notes.get(fingerprint(item));
		return note ? mapImages(item, () => note) : item;
	});
}
