/** How one message reaches the model. This alone runs for a session that has nothing else to project. */
import { contentText } from "@earendil-works/pi-ai";
import { isDeveloperMessage } from "../developer.ts";
import { type AgentMessage, REASONING_ENTRY, WINDOW_MESSAGE } from "../entries.ts";
import { seal } from "./seal.ts";

export interface Audience {
	/**
	 * How a developer message travels. `system`: as a system message, which Pi sends in place with the developer role.
	 * `sealed`: as sealed text, on the other Responses routes. `user`: as a user message, where there is no such role.
	 */
	developerRole: "system" | "sealed" | "user";
	/** The model has our tools in place of Pi's. */
	adapted: boolean;
}

/** Messages that older packages stored only to draw them. */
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

/**
 * Moves the system prompt to the front. Pi takes the first message for the prompt, but records the prompt only when the
 * first run starts, so a developer message can come before it.
 */
export function promptFirst(sent: AgentMessage[], original: AgentMessage[], { adapted }: Audience): AgentMessage[] {
	const prompt = original.find((message) => message.role === "system");
	return adapted && prompt && sent[0] !== prompt ? [prompt, ...sent.filter((message) => message !== prompt)] : sent;
}

/** The whole projection of a branch in which no entry `needsProjection`. */
export function presentMessages(messages: AgentMessage[], audience: Audience): AgentMessage[] {
	return promptFirst(
		messages.flatMap((message) => present(message, audience) ?? []),
		messages,
		audience,
	);
}

function developerMessage(text: string, timestamp: number, { developerRole }: Audience): AgentMessage {
	if (developerRole === "system") return { role: "system", content: text, timestamp };
	const content = developerRole === "sealed" ? seal("developer", text) : text;
	return { role: "custom", customType: developerRole, content, display: false, timestamp };
}
