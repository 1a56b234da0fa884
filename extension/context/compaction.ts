/** Chooses and runs the compaction method. */
import {
	type CompactionResult,
	compact,
	convertToLlm,
	DEFAULT_COMPACTION_SETTINGS,
	type ExtensionContext,
	type SessionBeforeCompactEvent,
	type SessionEntry,
	serializeConversation,
} from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../src/common/errors.ts";
import { CHECKPOINT_PLACEHOLDER, readCheckpoint, whyUnreadable } from "../../src/context/checkpoint.ts";
import { replyOf } from "../../src/context/entries.ts";
import { messagesOf, viewOf } from "../../src/context/log.ts";
import { isDisplayRecord } from "../../src/context/present.ts";
import { readableSummary } from "../../src/context/project.ts";
import { type Method, wantedMethod } from "../../src/context/strategy.ts";
import { DENSE_CHARS_PER_TOKEN } from "../../src/context/transcript.ts";
import { type Env, hasNativeCompaction } from "./env.ts";
import { makeCheckpoint } from "./native.ts";
import { readLog, routeOf, selectedModel } from "./session.ts";
import { makeStandIn } from "./stand-in.ts";
import { addUsage, summariseTranscript } from "./summarise.ts";

type Preparation = SessionBeforeCompactEvent["preparation"];
export type Compacted = Pick<CompactionResult, "summary" | "details" | "usage">;

export interface Job {
	preparation: Preparation;
	customInstructions?: string;
	signal?: AbortSignal;
}

export async function beforeCompact(env: Env, event: SessionBeforeCompactEvent, ctx: ExtensionContext) {
	const { preparation, reason } = event;
	const adapted = env.host.profile().adapter === "full";
	if (adapted && reason === "threshold" && gainedNothing(event, selectedModel(ctx).contextWindow)) {
		const remedy = "Start a new session with /new, or lower the preserved user messages or Pi's keepRecentTokens.";
		const previous = event.branchEntries.findLast((entry) => entry.type === "compaction")?.id ?? "";
		if (!env.futile.has(previous))
			env.host.tell(`The last compaction freed almost nothing, so it is not repeated.\n${remedy}`, "warning");
		env.futile.add(previous);
		return { cancel: true };
	}
	const { firstKeptEntryId, tokensBefore } = preparation;
	const done = (result: Compacted) => ({ compaction: { ...result, firstKeptEntryId, tokensBefore } });
	const method = chooseMethod(env, ctx);
	if (method !== "pi") {
		try {
			return done(await compactNatively(env, ctx, method, event));
		} catch (error) {
			if (reason !== "overflow" || event.signal.aborted) throw error;
			env.host.tell(`${errorMessage(error)}\nThe context is full, so a Pi summary is made instead.`, "warning");
		}
	}
	// Pi, or another extension, goes on with the same object.
	await correct(env, ctx, event);
	return adapted && isOversized(ctx, preparation) ? done(await piSummary(ctx, event)) : undefined;
}

/** Compacts all that is in context and keeps none of it, for a new window. */
export async function compactAll(
	env: Env,
	ctx: ExtensionContext,
	request: Omit<Job, "preparation">,
): Promise<Compacted> {
	const preparation: Preparation = {
		firstKeptEntryId: "none",
		messagesToSummarize: [],
		turnPrefixMessages: [],
		isSplitTurn: false,
		tokensBefore: 0,
		fileOps: { read: new Set(), written: new Set(), edited: new Set() },
		settings: DEFAULT_COMPACTION_SETTINGS,
	};
	const job = { ...request, preparation };
	const method = chooseMethod(env, ctx);
	if (method !== "pi") return compactNatively(env, ctx, method, job);
	await correct(env, ctx, job);
	return piSummary(ctx, job);
}

function chooseMethod(env: Env, ctx: ExtensionContext): Method {
	return hasNativeCompaction(env, ctx) ? wantedMethod(env.host.profile(), env.host.settings()) : "pi";
}

/** The previous compaction left the context about as full as it found it, and little has been added since. */
function gainedNothing({ branchEntries, preparation }: SessionBeforeCompactEvent, contextWindow: number): boolean {
	const at = branchEntries.findLastIndex((entry) => entry.type === "compaction");
	const previous = branchEntries[at];
	const after = branchEntries.slice(at).map(inputTokens).find(Boolean);
	if (previous?.type !== "compaction" || !after) return false;
	return Math.abs(after / previous.tokensBefore - 1) <= 0.1 && preparation.tokensBefore - after < contextWindow * 0.1;
}

function inputTokens(entry: SessionEntry): number {
	const { input = 0, cacheRead = 0, cacheWrite = 0 } = replyOf(entry)?.usage ?? {};
	return input + cacheRead + cacheWrite;
}

async function compactNatively(env: Env, ctx: ExtensionContext, method: Method, job: Job): Promise<Compacted> {
	if (method === "both") await correct(env, ctx, job);
	const stop = new AbortController();
	const signal = AbortSignal.any([stop.signal, ...(job.signal ? [job.signal] : [])]);
	try {
		const [{ details, usage }, readable] = await Promise.all([
			makeCheckpoint(env, ctx, job),
			method === "both"
				? piSummary(ctx, { ...job, signal }).catch((error) => {
						if (!signal.aborted) env.host.tell(`The readable summary failed: ${errorMessage(error)}`, "warning");
					})
				: undefined,
		]);
		return { summary: readable?.summary ?? CHECKPOINT_PLACEHOLDER, details, usage: addUsage(usage, readable?.usage) };
	} finally {
		stop.abort();
	}
}

/** Pi prepares from its own view, which has placeholders for summaries and knows no archives or window markers. */
async function correct(env: Env, ctx: ExtensionContext, { preparation, signal }: Job): Promise<void> {
	const log = readLog(env, ctx);
	const { base, kept, later, cutAt } = viewOf(log);
	const checkpoint = base && readCheckpoint(base);
	if (checkpoint) {
		preparation.previousSummary =
			readableSummary(checkpoint, later) ??
			(await makeStandIn(env, ctx, checkpoint, whyUnreadable(checkpoint, await routeOf(ctx)), signal));
	} else preparation.previousSummary = base?.summary;

	const entries = [...kept, ...later];
	const end = entries.findIndex((entry) => entry.id === preparation.firstKeptEntryId);
	if (end < 0 || cutAt >= 0 || log.length > ctx.sessionManager.getBranch().length) {
		preparation.messagesToSummarize = messagesOf(end < 0 ? entries : entries.slice(0, end));
		preparation.turnPrefixMessages = [];
		preparation.isSplitTurn = false;
	}
	for (const list of ["messagesToSummarize", "turnPrefixMessages"] as const)
		preparation[list] = preparation[list].filter((message) => !isDisplayRecord(message));
}

/** Whether Pi's one summary request would itself overflow. */
function isOversized(ctx: ExtensionContext, { messagesToSummarize, turnPrefixMessages }: Preparation): boolean {
	const limit = (selectedModel(ctx).contextWindow || Infinity) * DENSE_CHARS_PER_TOKEN;
	return [messagesToSummarize, turnPrefixMessages].some(
		(list) => serializeConversation(convertToLlm(list)).length > limit,
	);
}

async function piSummary(ctx: ExtensionContext, { preparation, customInstructions, signal }: Job): Promise<Compacted> {
	if (isOversized(ctx, preparation)) {
		const messages = [...preparation.messagesToSummarize, ...preparation.turnPrefixMessages];
		const transcript = { summary: preparation.previousSummary, messages };
		const { text, usage } = await summariseTranscript(ctx, transcript, signal, customInstructions);
		return { summary: text, usage };
	}
	const stream = ctx.modelRegistry.streamSimple.bind(ctx.modelRegistry);
	const [model, level] = [selectedModel(ctx), ctx.thinkingLevel];
	const { summary, details, usage } = await compact(
		preparation,
		model,
		undefined,
		undefined,
		customInstructions,
		signal,
		level,
		stream,
	);
	signal?.throwIfAborted();
	if (!summary.trim()) throw new Error("The summary came back empty.");
	return { summary, details, usage };
}
