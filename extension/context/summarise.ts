/** Asks a model for a readable summary. Each request has its own session id, so the session's socket and cache stay. */
import { type Api, contentText, type Message, type Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import {
	addUsage,
	failIfEmpty,
	piecePrompt,
	SUMMARISER_ROLE,
	SUMMARY_TASK,
	type Summary,
} from "../../src/context/compaction/summary.ts";
import { type Transcript, toPieces } from "../../src/context/compaction/transcript.ts";
import type { Item } from "../../src/context/entries.ts";
import { isOverflow } from "../../src/context/failures.ts";
import { seal, unseal } from "../../src/context/projection/seal.ts";
import type { ContextHooks } from "./hooks.ts";
import { selectedModel } from "./session.ts";

/** The shares of the model's window that the pieces are sized for, each tried when the one before was too large. */
const WINDOW_SHARES = [1, 1 / 4, 1 / 16];

class RequestOverflowed extends UserError {}

async function requestSummary(
	ctx: ExtensionContext,
	model: Model<Api>,
	texts: string[],
	signal: AbortSignal | undefined,
	onPayload?: (body: unknown) => unknown,
): Promise<Summary> {
	const messages = texts.map((content): Message => ({ role: "user", content, timestamp: Date.now() }));
	const options = { signal, onPayload, sessionId: crypto.randomUUID(), cacheRetention: "none" as const };
	const reasoning = model.reasoning ? ("low" as const) : undefined;
	const stream = ctx.modelRegistry.streamSimple(
		model,
		{ systemPrompt: SUMMARISER_ROLE, messages },
		{ ...options, reasoning },
	);
	const reply = failIfEmpty(await stream.result());
	signal?.throwIfAborted();
	if (reply.stopReason === "stop") return { text: contentText(reply.content).trim(), usage: reply.usage };
	const cause = reply.errorMessage ?? (reply.stopReason === "length" ? "it was cut off" : "it called a tool");
	const message = `${model.provider}/${model.id} wrote no summary: ${cause}`;
	throw isOverflow(reply) ? new RequestOverflowed(message) : new UserError(message);
}

/** One request to a model that can read the checkpoint. */
export function summariseCheckpoint(ctx: ExtensionContext, model: Model<Api>, items: Item[], signal?: AbortSignal) {
	return requestSummary(ctx, model, [seal("checkpoint", ""), SUMMARY_TASK], signal, (body) =>
		unseal(body as { input: Item[] }, new Map([["", items]])),
	);
}

/** One request to the selected model for each piece, each carrying the summary of those before it. */
export async function summariseTranscript(
	hooks: ContextHooks,
	ctx: ExtensionContext,
	transcript: Transcript,
	signal: AbortSignal | undefined,
	focus?: string,
): Promise<Summary> {
	const model = selectedModel(ctx);
	const messages = await hooks.apply(ctx, transcript.messages);
	async function summariseInPieces([share = 1, ...smaller]: number[]): Promise<Summary> {
		let summary: Summary = { text: transcript.summary ?? "" };
		try {
			for (const piece of toPieces(messages, model.contextWindow * share).pieces) {
				const { text, usage } = await requestSummary(ctx, model, [piecePrompt(summary.text, piece, focus)], signal);
				summary = { text, usage: addUsage(summary.usage, usage) };
			}
			return summary;
		} catch (error) {
			if (error instanceof RequestOverflowed && smaller.length > 0) return summariseInPieces(smaller);
			throw error;
		}
	}
	return summariseInPieces(WINDOW_SHARES);
}
