/** An image that the server refuses would fail every later turn. It is left out from then on, after a resume too. */
import { createHash } from "node:crypto";
import { isFromModel, mapImages, UNREADABLE_IMAGE } from "../../src/transport/repair.ts";
import type { Item } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import type { TransportHooks } from "./service.ts";

const ENTRY = "pi-codex-refused-images";
const UNREADABLE = /invalid[_ ](base64[_ ])?image|valid image|unsupported image|image_(url|parse_error)/i;
const TOO_LARGE = /image_too_large|\bpatches after processing|image\b.{0,60}\b(too large|exceeds)/i;
const OVERSIZED_IMAGE: Item = {
	type: "input_text",
	text: "(image omitted: it is too large; try a smaller copy or a crop)",
};

const hasImages = (item: Item) => mapImages(item, (image) => image) !== item;

/** Identifies a whole message or tool output, so that a good image that came with a bad one can be sent again later. */
function fingerprint(item: Item): string {
	const brief = mapImages(item, ({ image_url }) => ({ size: `${image_url}`.length, end: `${image_url}`.slice(-256) }));
	return createHash("sha256")
		.update(JSON.stringify([item.call_id, brief.output ?? brief.content]))
		.digest("hex");
}

export function refusedImageHooks(host: Host): TransportHooks {
	/** The note for each refused item, by its fingerprint. */
	const notes = new Map<string, Item>();
	function remember({ items, tooLarge }: { items: string[]; tooLarge?: boolean }): void {
		for (const item of items) notes.set(item, tooLarge ? OVERSIZED_IMAGE : UNREADABLE_IMAGE);
	}
	for (const entry of host.context()?.sessionManager.getEntries() ?? [])
		if (entry.type === "custom" && entry.customType === ENTRY) remember({ items: [], ...Object(entry.data) });

	return {
		onRequest({ body }) {
			if (notes.size === 0) return;
			body.input = body.input.map((item) => {
				const note = hasImages(item) && notes.get(fingerprint(item));
				return note ? mapImages(item, () => note) : item;
			});
		},
		onFailure({ kind, message, error }, { body: { input }, kind: purpose }) {
			const tooLarge = TOO_LARGE.test(message);
			const blamesImage = tooLarge || UNREADABLE.test(`${message} ${error?.param}`);
			if (kind !== "request" || !blamesImage || (purpose !== "turn" && purpose !== "compaction")) return false;
			// The server accepted all that came before the model's last words, so newer images are suspected first.
			const accepted = input.findLastIndex(isFromModel);
			const fresh = input.slice(accepted + 1).filter(hasImages);
			const items = (fresh.length > 0 ? fresh : input.filter(hasImages)).map(fingerprint);
			if (items.length === 0) return false;
			remember({ items, tooLarge });
			host.pi.appendEntry(ENTRY, { protocol: 1, items, ...(tooLarge && { tooLarge }) });
			host.tell(`The server refused an image, so the model gets a note in its place: ${message}`, "warning");
			return true;
		},
	};
}
