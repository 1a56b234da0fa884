/**
 * Compaction replaces the older part of the context with a summary or an encrypted checkpoint. Pi decides when; the
 * functions here decide whether it is worth doing, and what to do when the server refuses.
 *
 * - `budget.ts`: shrinking a compaction request, and choosing the user messages to keep beside a checkpoint
 * - `delta.ts`: making that request continue the last turn, so that it is sent as a delta
 * - `transcript.ts`: the conversation as text, in pieces that a summariser can read
 * - `summary.ts`: what the summariser is asked
 * - `file-lists.ts`: the files that a summary lists as read and as modified
 * - `images.ts`: removing images from a request that has too many bytes
 */
import { contentText, type Message } from "@earendil-works/pi-ai";
import { estimateTokens, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { Failure } from "../../transport/failure.ts";
import { readCheckpoint } from "../checkpoint.ts";
import { isUserMessage, replyOf } from "../entries.ts";
import { isTooLarge } from "../failures.ts";
import { contextViewOf, messagesOf } from "../log.ts";
import { isSealedCheckpoint } from "../projection/seal.ts";
import type { Budget } from "./budget.ts";

export const MAX_REQUEST_IMAGE_BYTES = 20_000_000;
const MAX_KEPT_IMAGE_BYTES = 8_000_000;
/**
 * With less than this share of the window left to compact, an overflow has another cause. This also prevents a loop.
 */
const WORTHWHILE_SHARE = 0.2;

function inputTokens(entry: SessionEntry): number {
	const { input = 0, cacheRead = 0, cacheWrite = 0 } = replyOf(entry)?.usage ?? {};
	return input + cacheRead + cacheWrite;
}

/** Whether the last compaction freed under 10%, and little has been added since. Another would then only cost money. */
export function lastCompactionGainedNothing(branch: SessionEntry[], tokensNow: number, contextWindow: number): boolean {
	const at = branch.findLastIndex((entry) => entry.type === "compaction");
	const previous = branch[at];
	const tokensAfter = branch.slice(at).map(inputTokens).find(Boolean);
	if (previous?.type !== "compaction" || !tokensAfter) return false;
	return Math.abs(tokensAfter / previous.tokensBefore - 1) <= 0.1 && tokensNow - tokensAfter < contextWindow * 0.1;
}

/** Whether the latest request was refused for its size in bytes. */
export function endsTooLarge(log: SessionEntry[]): boolean {
	return isTooLarge(replyOf(log.findLast(replyOf)));
}

/** After an overflow that Pi's own compaction did not cure: whether compacting the newest messages too can help. */
export function isWorthCompactingEverything(log: SessionEntry[], contextWindow: number): boolean {
	const { base, kept, later } = contextViewOf(log);
	const hasCheckpoint = base !== undefined && readCheckpoint(base) !== undefined;
	const messages = messagesOf(hasCheckpoint ? later : [...kept, ...later]);
	// A limit in bytes can lie far below the window. Once only a summary is left, there is nothing more to try.
	if (endsTooLarge(log)) return hasCheckpoint || messages.some(({ role }) => role === "user" || role === "toolResult");
	return messages.reduce((total, message) => total + estimateTokens(message), 0) >= contextWindow * WORTHWHILE_SHARE;
}

/** What may be kept beside a new checkpoint: the messages that the user typed, and the last checkpoint's own. */
export function typedByUser(messages: Message[], log: SessionEntry[]): Message[] {
	const typed = new Set(messagesOf(log.filter(isUserMessage)).map((message) => message.timestamp));
	const injected = new Set(log.flatMap((entry) => (entry.type === "custom_message" ? contentText(entry.content) : [])));
	return messages.filter((message) => {
		const text = message.role === "user" && contentText(message.content);
		return text !== false && (isSealedCheckpoint(text) || (typed.has(message.timestamp) && !injected.has(text)));
	});
}

/**
 * How much of the user's messages to keep beside a checkpoint. `tooLargeTokens` is the size of a request that the
 * server has just refused for its bytes, which the new context must stay well below.
 */
export function keptMessagesBudget(settingThousands: number, contextWindow: number, tooLargeTokens?: number): Budget {
	const tokens = Math.min(settingThousands * 1000, contextWindow / 2);
	if (tooLargeTokens === undefined) return { tokens, imageBytes: MAX_KEPT_IMAGE_BYTES };
	return { tokens: Math.min(tokens, Math.max(2000, tooLargeTokens / 4)), imageBytes: 0 };
}

/** The server answered a compaction request, but not with exactly one finished checkpoint. */
export class NoCheckpoint extends Error {}

/**
 * What follows a failed native compaction.
 * - `pause`: the server does not offer it, so make a Pi summary, and do so for a while.
 * - `summarise`: make a Pi summary this once.
 * - `fail`: a summary would fail for the same reason, such as the login, the quota or the network.
 */
export function afterNativeFailure(error: unknown): "pause" | "summarise" | "fail" {
	if (error instanceof NoCheckpoint) return "pause";
	if (!(error instanceof Failure)) return "fail";
	if (error.kind === "request") return "pause";
	return ["too-large", "context-length", "server"].includes(error.kind) ? "summarise" : "fail";
}
