/** Finding the images in a request's input, and mending those that the server is sure to refuse. */
import type { Item } from "./types.ts";

/** How the base64 of each accepted format begins. */
const SIGNATURES = Object.entries({ png: "iVBORw0KGg", jpeg: "/9j/", gif: "R0lGOD", webp: "UklGR" });

export const UNREADABLE_IMAGE: Item = { type: "input_text", text: "(image omitted: the model cannot read it)" };

const isImage = (part: Item) => part.type === "input_image";
const partsField = (item: Item) => (item.output === undefined ? "content" : "output");

export function hasImages(item: Item): boolean {
	const parts = item[partsField(item)];
	return Array.isArray(parts) && parts.some(isImage);
}

/** The item with each of its images replaced, or the same item when it has none. */
export function mapImages(item: Item, replace: (image: Item) => Item): Item {
	if (!hasImages(item)) return item;
	const field = partsField(item);
	return { ...item, [field]: (item[field] as Item[]).map((part) => (isImage(part) ? replace(part) : part)) };
}

/** Corrects a wrong media type. Data in none of the accepted formats becomes a note. */
export function repairImage(image: Item): Item {
	const url = String(image.image_url);
	if (!url.startsWith("data:")) return image;
	const start = url.indexOf(",") + 1;
	const [format] = SIGNATURES.find(([, signature]) => url.startsWith(signature, start)) ?? [];
	if (!format) return UNREADABLE_IMAGE;
	const label = `data:image/${format};base64,`;
	return url.startsWith(label) ? image : { ...image, image_url: label + url.slice(start) };
}
