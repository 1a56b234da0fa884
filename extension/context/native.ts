/** Has the server compact the conversation into an encrypted checkpoint. */
import { contentText, type Message, type Usage } from "@earendil-works/pi-ai";
import { convertToLlm, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { type Budget, fit, retain, tokensOf } from "../../src/context/budget.ts";
import { CHECKPOINT_STRATEGY, isCheckpointItem } from "../../src/context/checkpoint.ts";
import { type Item, isCustom, isRequest, REJECTED, REJECTION_ENTRY, replyOf } from "../../src/context/entries.ts";
import { messagesOf } from "../../src/context/log.ts";
import { sealedCheckpoint, unseal } from "../../src/context/present.ts";
import { project } from "../../src/context/project.ts";
import { Failure } from "../../src/transport/failure.ts";
import type { Job } from "./compaction.ts";
import { activeStorage, audienceOf, type Env } from "./env.ts";
import { newRejection, requestMessages } from "./projection.ts";

import { addressOf, readLog, routeOf, selectedModel } from "./session.ts";

const MAX_IMAGE_BYTES = 20_000_000;

/** What the last turn sent and what has come since. That keeps other extensions' edits, and so makes a delta. */
function continuedMessages(env: Env, ctx: ExtensionContext, log: SessionEntry[]): Message[] | undefined {
	const model = selectedModel(ctx);
	const last = env.transport.lastTurn();
	const reply = last?.messages.at(-1);
	if (reply?.role !== "assistant" || reply.provider !== model.provider || last?.model.id !== model.id) return undefined;
	const at = log.findLastIndex(
		(entry) => replyOf(entry)?.timestamp === reply.timestamp && replyOf(entry)?.responseId === reply.responseId,
	);
	const since = log.slice(at + 1);
	const rewrites = (entry: SessionEntry) =>
		entry.type === "compaction" ||
		isCustom(entry, REJECTION_ENTRY) ||
		(entry.type === "context_edit" && !since.some(({ id }) => id === entry.targetId));
	if (at < 0 || since.some(rewrites)) return undefined;
	const to = {
		...audienceOf(env, ctx, last.messages),
		route: addressOf(model),
		storage: activeStorage(env),
	};
	return [...last.messages, ...convertToLlm(project([], { log: since, shown: [] }, to).messages)];
}

async function storedMessages(env: Env, ctx: ExtensionContext, signal: AbortSignal | undefined): Promise<Message[]> {
	const { host } = env;
	const { messages } = ctx.sessionManager.buildSessionProjection();
	const inCells = host.profile().mode === "normal" ? [] : host.offeredTools().filter((offer) => offer.usage);
	const declared = (tool: { name: string }) => !inCells.some((offer) => offer.name === tool.name);
	return convertToLlm(await requestMessages(env, ctx, messages, audienceOf(env, ctx, messages), signal)).map(
		(message) =>
			message.role === "system" ? { ...message, toolsAdded: message.toolsAdded?.filter(declared) } : message,
	);
}

/** The user's own messages, as they were sent: those beside the last checkpoint, then the rest. */
async function userItems(env: Env, ctx: ExtensionContext, messages: Message[], log: SessionEntry[]): Promise<Item[]> {
	const typed = new Set(messagesOf(log.filter(isRequest)).map((message) => message.timestamp));
	const injected = new Set(log.flatMap((entry) => (entry.type === "custom_message" ? contentText(entry.content) : [])));
	const own = messages.filter((message) => {
		const text = message.role === "user" && contentText(message.content);
		return text !== false && (sealedCheckpoint(text) || (typed.has(message.timestamp) && !injected.has(text)));
	});
	const items = unseal(await env.transport.toItems(selectedModel(ctx), own), env.checkpoints);
	return items.filter((item) => item.role === "user");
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
		const messages = continuedMessages(env, ctx, log) ?? (await storedMessages(env, ctx, signal));
		const report = await transport.send({
			kind: "compaction",
			lane: "session",
			messages,
			compactEndpoint,
			signal,
			maxRetries: 2,
			edit(request) {
				const input = fit(unseal(request.body.input, env.checkpoints), budget);
				sentTokens = input.reduce((total, item) => total + tokensOf(item), 0);
				request.body = { ...request.body, input: [...input, ...ending] };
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
