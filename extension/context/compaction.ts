/** Chooses and runs the compaction method. */
import {
	type CompactionResult,
	compact,
	DEFAULT_COMPACTION_SETTINGS,
	type ExtensionContext,
	type SessionBeforeCompactEvent,
	type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { CHECKPOINT_PLACEHOLDER, readCheckpoint, whyUnreadable } from "../../src/context/checkpoint.ts";
import { replyOf } from "../../src/context/entries.ts";
import { messagesOf, viewOf } from "../../src/context/log.ts";
import { isDisplayRecord } from "../../src/context/present.ts";
import { readableSummary } from "../../src/context/project.ts";
import { wantedMethod } from "../../src/context/strategy.ts";
import { isOversized } from "../../src/context/transcript.ts";
import { type Env, hasNativeCompaction } from "./env.ts";
import { screen } from "./hooks.ts";
import { makeCheckpoint } from "./native.ts";
import { readLog, routeOf, selectedModel } from "./session.ts";
import { makeStandIn } from "./stand-in.ts";
import { addUsage, summariseTranscript } from "./summarise.ts";

type Preparation = SessionBeforeCompactEvent["preparation"];
export type Compacted = Pick<CompactionResult, "summary" | "details" | "usage">;

export interface Job {
	preparation: Preparation;
	reason?: SessionBeforeCompactEvent["reason"];
	customInstructions?: string;
	signal?: AbortSignal;
}

export async function beforeCompact(env: Env, event: SessionBeforeCompactEvent, ctx: ExtensionContext) {
	const { preparation, reason } = event;
	const adapted = env.host.profile().adapter === "full";
	if (adapted && reason === "threshold" && gainedNothing(event, selectedModel(ctx).contextWindow)) {
		const remedy = "Start a new session with /new, or lower the preserved user messages or Pi's keepRecentTokens.";
		const previous = event.branchEntries.findLast((entry) => entry.type === "compaction")?.id ?? "";
		env.warnOnce(`The last compaction freed almost nothing, so it is not repeated.\n${remedy}`, previous);
		return { cancel: true };
	}
	const { firstKeptEntryId, tokensBefore } = preparation;
	const done = (result: Compacted) => ({ compaction: { ...result, firstKeptEntryId, tokensBefore } });
	const native = await compactNatively(env, ctx, event);
	if (native) return done(native);
	// Pi, or another extension, goes on with the same object.
	await correct(env, ctx, event);
	return adapted && needsPieces(ctx, preparation) ? done(await piSummary(env, ctx, event)) : undefined;
}

/** Compacts all that is in context and keeps none of it. */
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
	const native = await compactNatively(env, ctx, job);
	if (native) return native;
	await correct(env, ctx, job);
	return piSummary(env, ctx, job);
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

/** Undefined when a Pi summary is to be made instead. */
async function compactNatively(env: Env, ctx: ExtensionContext, job: Job): Promise<Compacted | undefined> {
	const method = hasNativeCompaction(env, ctx) ? wantedMethod(env.host.profile(), env.host.settings()) : "pi";
	if (method === "pi") return undefined;
	if (method === "both") await correct(env, ctx, job);
	const stop = new AbortController();
	const signal = AbortSignal.any([stop.signal, ...(job.signal ? [job.signal] : [])]);
	try {
		const [{ details, usage }, readable] = await Promise.all([
			makeCheckpoint(env, ctx, job),
			method === "both"
				? piSummary(env, ctx, { ...job, signal }).catch((error) => {
						if (!signal.aborted) env.host.tell(`The readable summary failed: ${errorMessage(error)}`, "warning");
					})
				: undefined,
		]);
		return { summary: readable?.summary ?? CHECKPOINT_PLACEHOLDER, details, usage: addUsage(usage, readable?.usage) };
	} catch (error) {
		if (job.reason !== "overflow" || job.signal?.aborted) throw error;
		env.host.tell(`${errorMessage(error)}\nThe context is full, so a Pi summary is made instead.`, "warning");
		return undefined;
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
	for (const list of ["messagesToSummarize", "turnPrefixMessages"] as const) {
		const messages = preparation[list].filter((message) => !isDisplayRecord(message));
		preparation[list] = env.host.profile().adapter === "full" ? await screen(env, ctx, messages) : messages;
	}
}

function needsPieces(ctx: ExtensionContext, { messagesToSummarize, turnPrefixMessages }: Preparation): boolean {
	return [messagesToSummarize, turnPrefixMessages].some((list) => isOversized(list, selectedModel(ctx).contextWindow));
}

async function piSummary(env: Env, ctx: ExtensionContext, job: Job): Promise<Compacted> {
	// After an overflow, one request as large as the window is no safe bet.
	const inPieces = job.reason === "overflow" || needsPieces(ctx, job.preparation);
	const { summary, details, usage } = await (inPieces ? summariseInPieces(env, ctx, job) : summariseAtOnce(ctx, job));
	job.signal?.throwIfAborted();
	if (!summary.trim()) throw new UserError("The summary came back empty.");
	return { summary, details, usage };
}

async function summariseInPieces(env: Env, ctx: ExtensionContext, job: Job): Promise<Compacted> {
	const { previousSummary, messagesToSummarize, turnPrefixMessages } = job.preparation;
	const transcript = { summary: previousSummary, messages: [...messagesToSummarize, ...turnPrefixMessages] };
	const { text, usage } = await summariseTranscript(env, ctx, transcript, job.signal, job.customInstructions);
	return { summary: text, usage };
}

function summariseAtOnce(ctx: ExtensionContext, { preparation, customInstructions: focus, signal }: Job) {
	const stream = ctx.modelRegistry.streamSimple.bind(ctx.modelRegistry);
	return compact(preparation, selectedModel(ctx), undefined, undefined, focus, signal, ctx.thinkingLevel, stream);
}
