/**
 * Words a final failure so that Pi does the right thing with it. A provider can hand Pi only a text, and Pi decides from
 * its words whether to retry the turn, compact the context, or stop.
 *
 * Assumes that Pi's exported `isRetryableAssistantError` and `isContextOverflow` make those decisions, and that a text
 * which begins with "413" or has the code `context_length_exceeded` is an overflow.
 *
 * Each text is checked against those functions. If none gets the wanted decision, the user still sees the failure,
 * with a warning that Pi will not handle it by itself.
 */
import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { Failure, FailureKind } from "../../src/transport/failure.ts";

type Decision = "stop" | "compact" | "retry";

/** What Pi must do after each kind of failure, and a text that causes it. Other kinds are left to its judgement. */
const WANTED: Partial<Record<FailureKind, [Decision, string]>> = {
	network: ["retry", "Connection error."],
	timeout: ["retry", "The request timed out."],
	quota: ["stop", "The account has no quota or credit left."],
	policy: ["stop", "The service does not allow this request."],
	"context-length": ["compact", "The conversation is too long for the model (context_length_exceeded)."],
	"too-large": ["compact", "413 The request is too large for the server."],
};

function decisionOn(errorMessage: string): Decision {
	const message = { role: "assistant", stopReason: "error", errorMessage } as AssistantMessage;
	return isContextOverflow(message) ? "compact" : isRetryableAssistantError(message) ? "retry" : "stop";
}

export const isOverflowForPi = (errorMessage: string) => decisionOn(errorMessage) === "compact";

/** The server's own words where they lead Pi to the right decision, else ours. */
export function errorTextForPi({ kind, message, code }: Failure, warn: (text: string) => void): string {
	const [wanted, fallback] = WANTED[kind] ?? [];
	if (!wanted) return message;
	const withoutStatus = message.replace(/, HTTP \d+\)$/, ")").replace(/ \(HTTP \d+\)$/, "");
	const texts = [
		kind === "too-large" ? `413 ${withoutStatus}` : withoutStatus,
		code && `${fallback} (${code})`,
		fallback,
	];
	const text = texts.find((candidate) => candidate && decisionOn(candidate) === wanted);
	if (!text) warn(`This Pi may not ${wanted} after the next error, as it should.`);
	return text || message;
}
