/** `pi-codex/developer-messages`: lets another extension speak to a Responses model with the developer role. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CHANNEL_PREFIX } from "./handshake.ts";

export const MESSAGE_CHANNEL = `${CHANNEL_PREFIX}.developer-message/v1`;
export const CUSTOM_MESSAGE_CHANNEL = `${CHANNEL_PREFIX}.developer-custom-message/v1`;
export const KICKOFF_CHANNEL = `${CHANNEL_PREFIX}.prepared-idle-kickoff/v1`;

export interface CodexDeveloperMessageOptions {
	deliverAs?: "steer" | "followUp" | "nextTurn";
	/** Starts a turn when Pi is idle. Not for `nextTurn`. */
	triggerTurn?: boolean;
}

export interface CodexDeveloperCustomMessage {
	customType: string;
	content: string;
	display: boolean;
	/** A plain object. The stored copy gains one reserved key. */
	details?: object;
}

/** The payload of both message channels. The host sets `outcome` before `emit` returns. */
export interface MessageRequest {
	protocol: 1;
	content: string;
	options?: CodexDeveloperMessageOptions;
	message?: CodexDeveloperCustomMessage;
	outcome?: { ok: true } | { ok: false; reason: "unavailable" | "delivery"; error: string };
}

export interface KickoffRequest {
	protocol: 1;
	action: "claim";
	start?: () => void;
	prompt?: string;
	outcome?: "started" | "pending" | { error: string };
}

type Bus = Pick<ExtensionAPI, "events">;

/** Sends the message, or throws. It never falls back to a user message. */
export function sendCodexDeveloperMessage(pi: Bus, content: string, options?: CodexDeveloperMessageOptions): void {
	if (!trySendCodexDeveloperMessage(pi, content, options)) {
		throw new Error("Developer messages need pi-codex to be active on a Responses model.");
	}
}

/** False when pi-codex is absent or not active on a Responses model. A failed delivery still throws. */
export function trySendCodexDeveloperMessage(
	pi: Bus,
	content: string,
	options?: CodexDeveloperMessageOptions,
): boolean {
	return deliver(pi, MESSAGE_CHANNEL, { protocol: 1, content, options });
}

/** Sends a custom message, which keeps its renderer and details, as the developer. False if pi-codex is not active. */
export function trySendCodexDeveloperCustomMessage(
	pi: Bus,
	message: CodexDeveloperCustomMessage,
	options?: CodexDeveloperMessageOptions,
): boolean {
	return deliver(pi, CUSTOM_MESSAGE_CHANNEL, { protocol: 1, content: message.content, options, message });
}

function deliver(pi: Bus, channel: string, request: MessageRequest): boolean {
	pi.events.emit(channel, request);
	const { outcome } = request;
	if (outcome?.ok === false && outcome.reason === "delivery") throw new Error(outcome.error);
	return outcome?.ok === true;
}

/**
 * Starts a turn the way a user's prompt does, now or once Pi is idle. `start` sends the prompt itself and always runs;
 * claims without it share one turn. False when pi-codex is absent.
 */
export function tryStartCodexPreparedIdlePrompt(
	pi: Bus,
	start?: () => void,
	prompt?: string,
): "started" | "pending" | false {
	const request: KickoffRequest = { protocol: 1, action: "claim", start, prompt };
	pi.events.emit(KICKOFF_CHANNEL, request);
	if (typeof request.outcome === "object") throw new Error(request.outcome.error);
	return request.outcome ?? false;
}

/** Starts a turn now or once Pi is idle, and tells the user if it has to wait. False when pi-codex is absent. */
export function tryStartCodexPreparedIdleKickoff(pi: Bus, ctx: Pick<ExtensionContext, "ui">, prompt?: string): boolean {
	const outcome = tryStartCodexPreparedIdlePrompt(pi, undefined, prompt);
	if (outcome === "pending") ctx.ui.notify("A turn is already on its way. Send a message if none starts.", "warning");
	return outcome !== false;
}
