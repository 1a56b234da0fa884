/** Puts a note in the place of an image that the server has refused, and sends the request again. */
import {
	describeImageRefusal,
	findRefusedImages,
	REFUSED_IMAGES_ENTRY,
	withoutRefusedImages,
} from "../../src/transport/refused-images.ts";
import type { Host } from "../host/host.ts";
import type { TransportHooks } from "./service.ts";

export function refusedImageHooks(host: Host): TransportHooks {
	return {
		onRequest({ body }) {
			body.input = withoutRefusedImages(body.input, () => host.context()?.sessionManager.getEntries() ?? []);
		},
		onFailure({ kind, message, error }, request) {
			const inConversation = request.kind === "turn" || request.kind === "compaction";
			if (!inConversation || (kind !== "request" && kind !== "policy")) return false;
			const refused = findRefusedImages(request.body.input, `${message} ${error?.param}`);
			if (!refused) return false;
			host.pi.appendEntry(REFUSED_IMAGES_ENTRY, refused);
			host.tell(describeImageRefusal(message), "warning");
			// A refusal of policy ends this turn. The user's next prompt goes without the image.
			return kind === "request";
		},
	};
}
