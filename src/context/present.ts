/** How one message reaches the model. This alone runs for a session that has nothing else to project. */
import { contentText } from "@earendil-works/pi-ai";
import { isDeveloperMessage } from "./developer.ts";
import { type AgentMessage, REASONING_ENTRY, WINDOW_MESSAGE } from "./entries.ts";
import { seal } from "./seal.ts";

export interface Audience {
	/** `system` where Pi sends a later system message in place, `carrier` on other Responses routes, else `user`. */
	developerRole: "system" | "carrier" | "user";
	/** The adapter is on. */
	adapted: boolean;
}

const DISPLAY_RECORDS = new Set([
	REASONING_ENTRY,
	"codex-native-compaction-display",
	"pi-codex-conversion-execution-mode",
	"codex-realtime-voice",
	"codex-web-search-activity",
	"codex-web-search-session-note",
	"codex-image-generation-display",
]);

export function isDisplayRecord(message: AgentMessage): boolean {
	if (message.role !== "custom") return false;
	return message.customType === "codex-voice-mode"
		? !contentText(message.content).startsWith("<realtime_voice_session state=")
		: DISPLAY_RECORDS.has(message.customType);
}

/** The message as the audience gets it, or undefined when it is not for the model. */
export function present(message: AgentMessage, audience: Audience): AgentMessage | undefined {
	if (message.role !== "custom") return message;
	const marker = message.customType === WINDOW_MESSAGE;
	if (isDisplayRecord(message) || (marker && !audience.adapted)) return undefined;
	const hasImages = typeof message.content !== "string" && message.content.some((part) => part.type !== "text");
	if (hasImages || !(marker || isDeveloperMessage(message))) return message;
	return developerMessage(contentText(message.content), message.timestamp, audience);
}

/** Pi takes the first message for the system prompt, but records the prompt only when the first run starts. */
export function promptFirst(sent: AgentMessage[], original: AgentMessage[], { adapted }: Audience): AgentMessage[] {
	const prompt = original.find((message) => message.role === "system");
	return adapted && prompt && sent[0] !== prompt ? [prompt, ...sent.filter((message) => message !== prompt)] : sent;
}

/** The whole projection of a branch that has no entry that shapes its context. */
export function presentAll(messages: AgentMessage[], audience: Audience): AgentMessage[] {
	return promptFirst(
		messages.flatMap((message) => present(message, audience) ?? []),
		messages,
		audience,
	);
}

function developerMessage(text: string, timestamp: number, { developerRole }: Audience): AgentMessage {
	if (developerRole === "system") return { role: "system", content: text, timestamp };
	const content = developerRole === "carrier" ? seal("developer", text) : text;
	return { role: "custom", customType: developerRole, content, display: false, timestamp };
}
