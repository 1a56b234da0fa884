/** Has the server compact the conversation into an encrypted checkpoint. */
import { contentText, type Message, type Usage } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { type Budget, fit, retain, tokensOf } from "../../src/context/budget.ts";
import { CHECKPOINT_STRATEGY, isCheckpointItem } from "../../src/context/checkpoint.ts";
import { type Item, isCustom, isRequest, REJECTED, REJECTION_ENTRY, replyOf } from "../../src/context/entries.ts";
import { messagesOf } from "../../src/context/log.ts";
import { sealedCheckpoint, unseal } from "../../src/context/seal.ts";
import { Failure } from "../../src/transport/failure.ts";
import { agentSessionOf } from "./agent.ts";
import type { Job } from "./compaction.ts";
import { audienceOf, type Env } from "./env.ts";
import { throughHooks } from "./hooks.ts";
import { newRejection, requestMessages } from "./projection.ts";
import { readLog, routeOf, selectedModel } from "./session.ts";

const MAX_IMAGE_BYTES = 20_000_000;

/** What the next turn would send. */
async function nextMessages(env: Env, ctx: ExtensionContext, signal: AbortSignal | undefined): Promise<Message[]> {
	const hooked = await throughHooks(env, ctx, ctx.sessionManager.buildSessionProjection().messages);
	const messages = await requestMessages(env, ctx, hooked, audienceOf(env, ctx, hooked), signal);
	// The agent's own conversion also honours Pi's `blockImages`.
	return (agentSessionOf(ctx)?.agent.convertToLlm ?? convertToLlm)(messages);
}

/** Begins `messages` with exactly what the last turn sent, where that still holds, so that the request is a delta. */
function continuing(env: Env, ctx: ExtensionContext, messages: Message[], log: SessionEntry[]): Message[] {
	const { provider, id } = selectedModel(ctx);
	const last = env.transport.lastTurn();
	const reply = last?.messages.at(-1);
	if (reply?.role !== "assistant" || last?.model.provider !== provider || last.model.id !== id) return messages;
	const isReply = (other: Message | undefined) =>
		other?.role === "assistant" && other.timestamp === reply.timestamp && other.responseId === reply.responseId;
	const since = log.slice(log.findLastIndex((entry) => isReply(replyOf(entry))) + 1);
	const rewrites = (entry: SessionEntry) =>
		entry.type === "compaction" ||
		isCustom(entry, REJECTION_ENTRY) ||
		(entry.type === "context_edit" && !since.some(({ id }) => id === entry.targetId));
	const at = messages.findLastIndex(isReply);
	return at < 0 || since.some(rewrites) ? messages : [...last.messages, ...messages.slice(at + 1)];
}

/** The user's own messages, as they were sent: those beside the last checkpoint, then the rest. */
async function userItems(env: Env, ctx: ExtensionContext, messages: Message[], log: SessionEntry[]): Promise<Item[]> {
	const typed = new Set(messagesOf(log.filter(isRequest)).map((message) => message.timestamp));
	const injected = new Set(log.flatMap((entry) => (entry.type === "custom_message" ? contentText(entry.content) : [])));
	const own = messages.filter((message) => {
		const text = message.role === "user" && contentText(message.content);
		return text !== false && (sealedCheckpoint(text) || (typed.has(message.timestamp) && !injected.has(text)));
	});
	const { input } = unseal({ input: await env.transport.toItems(selectedModel(ctx), own) }, env.checkpoints);
	return input.filter((item) => item.role === "user");
}

export async function makeCheckpoint(
	env: Env,
	ctx: ExtensionContext,
	job: Job,
): Promise<{ details: object; usage: Usage }> {
	const { host, transport } = env;
	const { signal, customInstructions } = job;
	const model = selectedModel(ctx);
	const mode = host.profile().compaction;
	const compactEndpoint = mode === "responses-compact";
	const ending: Item[] = [
		...(customInstructions
			? [{ role: "developer", content: `When compacting, keep above all: ${customInstructions}` }]
			: []),
		...(compactEndpoint ? [] : [{ type: "compaction_trigger" }]),
	];
	let budget: Budget = { tokens: model.contextWindow, imageBytes: MAX_IMAGE_BYTES };
	let sentTokens = 0;

	async function attempt() {
		const log = readLog(env, ctx);
		const messages = continuing(env, ctx, await nextMessages(env, ctx, signal), log);
		const report = await transport.send({
			kind: "compaction",
			lane: "session",
			messages,
			compactEndpoint,
			signal,
			maxRetries: 2,
			async edit(request) {
				// The transport knows Pi's `before_provider_request` hooks only from a turn.
				const hook = transport.lastTurn() ? undefined : agentSessionOf(ctx)?.agent.onPayload;
				const hooked = ((await hook?.(request.body, model)) ?? request.body) as typeof request.body;
				const body = unseal(hooked, env.checkpoints);
				const input = fit(body.input, budget);
				sentTokens = input.reduce((total, item) => total + tokensOf(item), 0);
				request.body = { ...body, input: [...input, ...ending] };
			},
		});
		return { ...report, messages, log };
	}

	const { output, message, usage, messages, log } = await attempt().catch(async (error) => {
		if (!(error instanceof Failure)) throw error;
		if (error.kind === "context-length" || error.kind === "too-large" || error.status === 413) {
			budget = { tokens: sentTokens * 0.6, imageBytes: 0 };
			return attempt();
		}
		const rejection = REJECTED.test(errorMessage(error)) && (await newRejection(env, ctx));
		if (!rejection) throw error;
		host.pi.appendEntry(REJECTION_ENTRY, rejection);
		return attempt();
	});

	const found = output.filter(isCheckpointItem);
	if (message.stopReason === "length" || message.stopReason === "error")
		throw new UserError(
			`The server did not finish the checkpoint${message.errorMessage ? `: ${message.errorMessage}` : "."}`,
		);
	if (found.length !== 1) throw new UserError(`The server sent ${found.length} checkpoints instead of one.`);
	const retention = Math.min(host.settings().compaction.v2UserMessageRetention * 1000, model.contextWindow / 2);
	const compactedWindow = compactEndpoint
		? output.filter((item) => item.role !== "developer" && item.role !== "system")
		: [...retain(await userItems(env, ctx, messages, log), retention), ...found];
	const origin = {
		...(await routeOf(ctx)),
		mode,
		createdAt: new Date().toISOString(),
		compactResponseId: message.responseId,
	};
	return { details: { strategy: CHECKPOINT_STRATEGY, ...origin, compactedWindow }, usage };
}
