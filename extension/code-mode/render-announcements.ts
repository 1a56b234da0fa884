/** Draws the messages that tell the model about its tools, its Notebook and its yielded cells. */
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type AnnouncementDetails, INVENTORY_MESSAGE, STATUS_MESSAGE } from "../../src/code-mode/entries.ts";
import { notice } from "../host/render.ts";

/** The messages instruct the model. A person gets a line that says what they are about. */
function describeAnnouncement({ digests, cells, notebookSession }: Partial<AnnouncementDetails>): string {
	const namesWhere = (present: boolean) =>
		Object.keys(digests ?? {})
			.filter((name) => Boolean(digests?.[name]) === present)
			.join(", ");
	return [
		namesWhere(true) && `Cells can call ${namesWhere(true)}.`,
		namesWhere(false) && `No longer available: ${namesWhere(false)}.`,
		notebookSession && "The model was given the Notebook's status.",
		cells && `The model was reminded of the cells that it has not read: ${cells.join(", ")}.`,
	]
		.filter(Boolean)
		.join("\n");
}

export function registerAnnouncementRenderers(pi: ExtensionAPI): void {
	for (const customType of [INVENTORY_MESSAGE, STATUS_MESSAGE]) {
		pi.registerMessageRenderer<AnnouncementDetails>(customType, ({ content, details }, { expanded }, theme) => {
			// The status alone reads well as it is.
			if (customType === STATUS_MESSAGE && !details?.cells)
				return notice("Status", contentText(content), expanded, theme);
			return notice(details?.digests ? "Tools" : "Cells", describeAnnouncement(details ?? {}), expanded, theme);
		});
	}
}
