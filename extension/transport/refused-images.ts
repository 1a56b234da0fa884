/** An image that the server refuses would fail every later turn. It is left out from then on, after a resume too. */
import { createHash } from "node:crypto";
import { mapImages, UNREADABLE_IMAGE } from "../../src/transport/repair.ts";
import type { Item } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import type { TransportHooks } from "./service.ts";

const ENTRY = "pi-codex-refused-images";
const REFUSAL = /invalid[_ ](base64[_ ])?image|valid image|unsupported image|image_(too_large|parse_error)/i;

const withoutImages = (item: Item) => mapImages(item, () => UNREADABLE_IMAGE);
const hasImages = (item: Item) => withoutImages(item) !== item;

/** Of the whole message or output, so that a good image that came with a bad one can be sent again. */
function fingerprint(item: Item): string {
	const brief = mapImages(item, ({ image_url }) => ({ size: `${image_url}`.length, end: `${image_url}`.slice(-256) }));
	return createHash("sha256")
		.update(JSON.stringify([item.call_id, brief.output ?? brief.content]))
		.digest("hex");
}

export function refusedImageHooks(host: Host): TransportHooks {
	const entries = host.context()?.sessionManager.getEntries() ?? [];
	const refused = new Set<string>(
		entries.flatMap((entry) => (entry.type === "custom" && entry.customType === ENTRY ? Object(entry.data).items : [])),
	);
	return {
		onRequest({ body }) {
			if (refused.size === 0) return;
			body.input = body.input.map((item) =>
				hasImages(item) && refused.has(fingerprint(item)) ? withoutImages(item) : item,
			);
		},
		onFailure({ kind, message }, { body: { input }, kind: purpose }) {
			if (purpose !== "turn" || kind !== "request" || !REFUSAL.test(message)) return false;
			// What came before the model's last words was accepted then, so it is suspected last.
			const accepted = input.findLastIndex(({ role, type }) => role === "assistant" || type?.endsWith("_call"));
			const fresh = input.slice(accepted + 1).filter(hasImages);
			const items = (fresh.length > 0 ? fresh : input.filter(hasImages)).map(fingerprint);
			if (items.length === 0) return false;
			for (const item of items) refused.add(item);
			host.pi.appendEntry(ENTRY, { protocol: 1, items });
			host.tell(`The server refused an image, so the model gets a note in its place: ${message}`, "warning");
			return true;
		},
	};
}
