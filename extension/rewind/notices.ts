/** The messages that tell the model of an undo, and the shorter line that the user sees in their place. */
import { contentText } from "@earendil-works/pi-ai";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { notice } from "../host/render.ts";

export const UNDO_MESSAGE = "pi-codex-undo";

export interface NoticeDetails {
	title: string;
	/** Written for the user. The message's content is written for the model. */
	shown: string;
}

export function registerRewindNotices(pi: ExtensionAPI): void {
	pi.registerMessageRenderer<Partial<NoticeDetails>>(UNDO_MESSAGE, ({ content, details }, { expanded }, theme) => {
		// Sessions of the first release have no details, only the model's text, which starts with the report.
		const report = () => contentText(content).replace(/^The user undid | Read these files again .*$/gs, "");
		return notice(details?.title ?? "Undone", details?.shown ?? report(), expanded, theme);
	});
}
