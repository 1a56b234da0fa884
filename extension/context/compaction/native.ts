/** Has the server compact the conversation into an encrypted checkpoint: Codex V2, or the compact endpoint. */
import type { Usage } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CHECKPOINT_STRATEGY, isCheckpointItem } from "../../../src/context/checkpoint.ts";
import { type Budget, keepNewest, shrinkToBudget, tokensOf } from "../../../src/context/compaction/budget.ts";
import { continueLastTurn } from "../../../src/context/compaction/delta.ts";
import {
	endsTooLarge,
	keptMessagesBudget,
	MAX_REQUEST_IMAGE_BYTES,
	NoCheckpoint,
	typedByUser,
} from "../../../src/context/compaction/policy.ts";
import { type Item, REJECTION_ENTRY } from "../../../src/context/entries.ts";
import { ENCRYPTED_STATE_REJECTED } from "../../../src/context/failures.ts";
import { unseal } from "../../../src/context/projection/seal.ts";
import { Failure } from "../../../src/transport/failure.ts";
import { requestStepsOf } from "../../pi-compat/request-steps.ts";
import { audienceOf } from "../projection/audience.ts";
import { newRejection } from "../projection/rejection.ts";
import { readLog, routeOf, selectedModel } from "../session.ts";
import type { CompactionRequest, CompactionServices } from "./services.ts";

const TRIGGER = "compaction_trigger";

export function routeHasNativeCompaction(
	{ host, transport }: CompactionServices,
	{ model }: ExtensionContext,
): boolean {
	return host.profile().compaction !== "pi" && model !== undefined && transport.carries(model);
}

/** What the next turn would send. */
async function nextMessages(services: CompactionServices, ctx: ExtensionContext, signal: AbortSignal | undefined) {
	const { host, hooks, transport } = services;
	const hooked = await hooks.transform(ctx, ctx.sessionManager.buildSessionProjection().messages);
	const projected = await (await services.projection()).project(ctx, hooked, audienceOf(host, ctx, hooked), signal);
	const messages = await (requestStepsOf(ctx)?.convertToLlm ?? convertToLlm)(projected);
	const [{ provider, id }, last] = [selectedModel(ctx), transport.lastTurn()];
	const sameModel = last?.model.provider === provider && last.model.id === id;
	return sameModel ? continueLastTurn(last.messages, messages, readLog(ctx)) : messages;
}

/**
 * Resolves to the details of a compaction entry. Rejects with a `Failure` or `NoCheckpoint` when the server is the
 * cause.
 */
export async function makeCheckpoint(
	services: CompactionServices,
	ctx: ExtensionContext,
	{ signal, customInstructions }: CompactionRequest,
): Promise<{ details: object; usage: Usage }> {
	const { host, transport } = services;
	const { checkpoints } = await services.projection();
	const model = selectedModel(ctx);
	const mode = host.profile().compaction;
	const compactEndpoint = mode === "responses-compact";
	/** What the request has after the conversation. */
	const ending: Item[] = [
		...(customInstructions
			? [{ role: "developer", content: `When compacting, keep above all: ${customInstructions}` }]
			: []),
		...(compactEndpoint ? [] : [{ type: TRIGGER }]),
	];
	let tooManyBytes = endsTooLarge(readLog(ctx));
	let budget: Budget = { tokens: model.contextWindow, imageBytes: tooManyBytes ? 0 : MAX_REQUEST_IMAGE_BYTES };
	let sentTokens = 0;

	async function attempt() {
		const messages = await nextMessages(services, ctx, signal);
		const report = await transport.send({
			kind: "compaction",
			messages,
			compactEndpoint,
			signal,
			maxRetries: 2,
			async edit(request) {
				// The transport runs Pi's `before_provider_request` hooks itself, but learns of them only from a turn.
				const payloadHooks = transport.lastTurn() ? undefined : requestStepsOf(ctx)?.runPayloadHooks;
				const hooked = ((await payloadHooks?.(request.body, model)) ?? request.body) as typeof request.body;
				const body = unseal(hooked, checkpoints);
				const input = shrinkToBudget(body.input, budget);
				sentTokens = input.reduce((total, item) => total + tokensOf(item), 0);
				request.body = { ...body, input: [...input, ...ending] };
			},
		});
		return { ...report, messages };
	}

	async function retryOnce(error: unknown) {
		if (!(error instanceof Failure)) throw error;
		if (error.kind === "context-length" || error.kind === "too-large") {
			tooManyBytes ||= error.kind === "too-large";
			budget = { tokens: sentTokens * 0.6, imageBytes: 0 };
			return attempt();
		}
		const blamesOldState = ENCRYPTED_STATE_REJECTED.test(error.message) && !error.message.includes(TRIGGER);
		const rejection = blamesOldState && (await newRejection(ctx));
		if (!rejection) throw error;
		host.pi.appendEntry(REJECTION_ENTRY, rejection);
		return attempt();
	}

	const { output, message, usage, messages } = await attempt().catch(retryOnce);
	const found = output.filter(isCheckpointItem);
	if (message.stopReason === "length" || message.stopReason === "error")
		throw new Failure("server", `The server did not finish the checkpoint. ${message.errorMessage ?? ""}`.trim());
	if (found.length !== 1) throw new NoCheckpoint(`The server sent ${found.length} checkpoints instead of one.`);

	async function keptUserItems(): Promise<Item[]> {
		const { input } = unseal(
			{ input: await transport.toItems(model, typedByUser(messages, readLog(ctx))) },
			checkpoints,
		);
		const { v2UserMessageRetention } = host.settings().compaction;
		const room = keptMessagesBudget(v2UserMessageRetention, model.contextWindow, tooManyBytes ? sentTokens : undefined);
		return keepNewest(
			input.filter((item) => item.role === "user"),
			room,
		);
	}
	const compactedWindow = compactEndpoint
		? output.filter((item) => item.role !== "developer" && item.role !== "system")
		: [...(await keptUserItems()), ...found];
	const origin = {
		...(await routeOf(ctx)),
		mode,
		createdAt: new Date().toISOString(),
		compactResponseId: message.responseId,
	};
	return { details: { strategy: CHECKPOINT_STRATEGY, ...origin, compactedWindow }, usage };
}
