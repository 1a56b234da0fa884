/** The "Pi summary" method: what goes into a readable summary, and writing one when Pi cannot be left to do it. */
import { compact, DEFAULT_COMPACTION_SETTINGS, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../../src/common/errors.ts";
import { readCheckpoint, whyUnreadable } from "../../../src/context/checkpoint.ts";
import { addFileOperations, withFileLists } from "../../../src/context/compaction/file-lists.ts";
import { failIfEmpty } from "../../../src/context/compaction/summary.ts";
import { isOversized } from "../../../src/context/compaction/transcript.ts";
import type { AgentMessage } from "../../../src/context/entries.ts";
import { contextViewOf, messagesOf } from "../../../src/context/log.ts";
import { isDisplayRecord } from "../../../src/context/projection/present.ts";
import { readableSummary } from "../../../src/context/projection/project.ts";
import { filesRead } from "../../../src/shell/files-read.ts";
import { type Preparation, withCheckedResult } from "../../pi-compat/default-summary.ts";
import { makeCheckpointSummary } from "../projection/checkpoint-summary.ts";
import { readLog, routeOf, selectedModel } from "../session.ts";
import { summariseTranscript } from "../summarise.ts";
import type { Compacted, CompactionRequest, CompactionServices } from "./services.ts";

/** Names no entry to keep, so `prepareSummary` fills it with the whole context. */
export const KEEP_NOTHING: Preparation = {
	firstKeptEntryId: "none",
	messagesToSummarize: [],
	turnPrefixMessages: [],
	isSplitTurn: false,
	tokensBefore: 0,
	fileOps: { read: new Set(), written: new Set(), edited: new Set() },
	settings: DEFAULT_COMPACTION_SETTINGS,
};

/**
 * A corrected copy of Pi's preparation. Pi takes a checkpoint's placeholder for the previous summary, knows neither
 * archives nor windows, runs no context hooks, and finds file operations only in its own tools.
 */
export async function prepareSummary(
	{ host, hooks }: CompactionServices,
	ctx: ExtensionContext,
	preparation: Preparation,
	signal: AbortSignal | undefined,
): Promise<Preparation> {
	const log = readLog(ctx);
	const { base, kept, later, cutAt } = contextViewOf(log);
	const corrected = { ...preparation, previousSummary: base?.summary, fileOps: structuredClone(preparation.fileOps) };
	const checkpoint = base && readCheckpoint(base);
	if (checkpoint) {
		corrected.previousSummary =
			readableSummary(checkpoint, later) ??
			(await makeCheckpointSummary(
				host,
				hooks,
				ctx,
				checkpoint,
				whyUnreadable(checkpoint, await routeOf(ctx)),
				signal,
			));
	}

	const entries = [...kept, ...later];
	const end = entries.findIndex((entry) => entry.id === preparation.firstKeptEntryId);
	const hasArchives = log.length > ctx.sessionManager.getBranch().length;
	if (end < 0 || cutAt >= 0 || hasArchives) {
		corrected.messagesToSummarize = messagesOf(end < 0 ? entries : entries.slice(0, end));
		corrected.turnPrefixMessages = [];
		corrected.isSplitTurn = false;
	}
	for (const list of ["messagesToSummarize", "turnPrefixMessages"] as const) {
		const messages = corrected[list].filter((message) => !isDisplayRecord(message));
		corrected[list] = host.profile().adapter === "full" ? await hooks.apply(ctx, messages) : messages;
	}
	addFileOperations(corrected.fileOps, messagesIn(corrected), base?.details, filesRead);
	return corrected;
}

function messagesIn({ messagesToSummarize, turnPrefixMessages }: Preparation): AgentMessage[] {
	return [...messagesToSummarize, ...turnPrefixMessages];
}

/** Whether Pi's own request for the summary would overflow. */
export function needsPieces(ctx: ExtensionContext, { messagesToSummarize, turnPrefixMessages }: Preparation): boolean {
	return [messagesToSummarize, turnPrefixMessages].some((list) => isOversized(list, selectedModel(ctx).contextWindow));
}

/** `material` comes from `prepareSummary`. */
export async function writeSummary(
	{ hooks }: CompactionServices,
	ctx: ExtensionContext,
	material: Preparation,
	{ reason, customInstructions: focus, signal }: CompactionRequest,
): Promise<Compacted> {
	// After an overflow, one request as large as the window is no safe bet.
	if (reason === "overflow" || needsPieces(ctx, material)) {
		const transcript = { summary: material.previousSummary, messages: messagesIn(material) };
		const { text, usage } = await summariseTranscript(hooks, ctx, transcript, signal, focus);
		if (!text) throw new UserError("There is nothing to summarise.");
		return { ...withFileLists(text, material.fileOps), usage };
	}
	const model = selectedModel(ctx);
	const { summary, details, usage } = await compact(
		material,
		model,
		undefined,
		undefined,
		focus,
		signal,
		ctx.thinkingLevel,
		(...args) => withCheckedResult(ctx.modelRegistry.streamSimple(...args), failIfEmpty),
	);
	signal?.throwIfAborted();
	return { summary, details, usage };
}
