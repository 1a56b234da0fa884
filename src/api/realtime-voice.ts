/** Lets another extension have the active voice call say something. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { CHANNEL_PREFIX } from "./handshake.ts";

export const REALTIME_VOICE_PROMPT_CHANNEL = `${CHANNEL_PREFIX}/realtime-voice-prompt/v1`;

export interface RealtimeVoicePromptReport {
	/** Names the state, in up to 160 characters. */
	id: string;
	/** True when the state begins, false when it ends. For a one-off announcement, report both at once. */
	active: boolean;
	/** What the voice should tell the user, in up to 8 KiB. */
	prompt: string;
}

export function isRealtimeVoicePromptReport(value: unknown): value is RealtimeVoicePromptReport {
	const { id, active, prompt } = Object(value) as Record<string, unknown>;
	if (typeof id !== "string" || typeof prompt !== "string" || typeof active !== "boolean") return false;
	return (
		id.trim() !== "" && id.length <= 160 && prompt.trim() !== "" && new TextEncoder().encode(prompt).length <= 8192
	);
}

/** Does nothing without pi-codex. Throws if the report is malformed. */
export function reportRealtimeVoicePrompt(pi: Pick<ExtensionAPI, "events">, report: RealtimeVoicePromptReport): void {
	if (!isRealtimeVoicePromptReport(report))
		throw new TypeError(
			"A voice prompt needs an id of 1 to 160 characters, a boolean active, and a prompt of up to 8 KiB.",
		);
	pi.events.emit(REALTIME_VOICE_PROMPT_CHANNEL, report);
}
