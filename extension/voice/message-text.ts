/** Pi's messages and a call's turns as plain text. */
import { contentText } from "@earendil-works/pi-ai";
import type { MessageEndEvent } from "@earendil-works/pi-coding-agent";
import type { SpokenTurn } from "../../src/voice/names.ts";

/** What the user or the agent wrote in a message. Empty for any other kind of message. */
export function textOf(message: MessageEndEvent["message"]): string {
	return message.role === "user" || message.role === "assistant" ? contentText(message.content, "\n\n") : "";
}

export const quoteTurn = ({ speaker, text }: SpokenTurn) => `${speaker === "user" ? "User" : "Voice"}: ${text}`;
