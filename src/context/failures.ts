/** Recognises the failed replies that a change of context can cure. A stored reply has only its error's text to go by. */
import { isContextOverflow } from "@earendil-works/pi-ai";
import type { AgentMessage } from "./entries.ts";

/** How servers say that they cannot use encrypted state. */
export const ENCRYPTED_STATE_REJECTED =
	/encrypted[_ ]content|decrypt|(invalid|unknown|expired)[_ ](compaction|checkpoint)|(compaction|checkpoint|\bcmp_\w+)\b.{0,60}\b(invalid|expired|rejected|not found)/i;

export function isRejection(message: AgentMessage): boolean {
	return (
		message.role === "assistant" &&
		message.stopReason === "error" &&
		ENCRYPTED_STATE_REJECTED.test(message.errorMessage ?? "")
	);
}

/** An overflow in bytes, not tokens: HTTP 413, as our transport and Pi's own providers word it. */
export function isTooLarge(message: AgentMessage | undefined): boolean {
	if (message?.role !== "assistant" || message.stopReason !== "error") return false;
	return /^(?:[\w -]+ API error \(413\)|413\b)/.test(message.errorMessage ?? "");
}

/** The request did not fit, in tokens or in bytes. */
export function isOverflow(message: AgentMessage): boolean {
	return message.role === "assistant" && message.stopReason === "error" && isContextOverflow(message);
}
