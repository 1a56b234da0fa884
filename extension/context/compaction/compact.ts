/** Chooses the compaction method, runs it, and falls back to a Pi summary when the server has no checkpoint to give. */
import type { ExtensionContext, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../../src/common/errors.ts";
import { CHECKPOINT_PLACEHOLDER } from "../../../src/context/checkpoint.ts";
import { afterNativeFailure, lastCompactionGainedNothing } from "../../../src/context/compaction/policy.ts";
import { addUsage, failIfEmpty } from "../../../src/context/compaction/summary.ts";
import { type Method, wantedMethod } from "../../../src/context/strategy.ts";
import { createDefaultSummary, type Preparation } from "../../pi-compat/default-summary.ts";
import { selectedModel } from "../session.ts";
import { makeCheckpoint, routeHasNativeCompaction } from "./native.ts";
import { KEEP_NOTHING, needsPieces, prepareSummary, writeSummary } from "./pi-summary.ts";
import { compactionRecord, recordWithinWindow } from "./record.ts";
import type { Compacted, CompactionRequest, CompactionServices } from "./services.ts";

export type Compactor = ReturnType<typeof createCompactor>;

export function createCompactor(services: CompactionServices) {
	const { host, transport } = services;
	const defaultSummary = createDefaultSummary(host.pi, failIfEmpty);

	function methodNow(ctx: ExtensionContext): Method {
		const available =
			routeHasNativeCompaction(services, ctx) && !transport.paused(selectedModel(ctx)).includes("compaction");
		return available ? wantedMethod(host.profile(), host.settings()) : "pi";
	}

	/** Throws the error unless a Pi summary can take the checkpoint's place. */
	function giveUpCheckpoint(error: unknown, ctx: ExtensionContext, { reason, signal }: CompactionRequest): void {
		const next = afterNativeFailure(error);
		// After an overflow the session cannot go on without a compaction, so a summary is always worth a try.
		if (signal?.aborted || (next === "fail" && reason !== "overflow")) throw error;
		if (next === "pause") transport.pauseCompaction(selectedModel(ctx));
		else host.tell(`${errorMessage(error)}\nThere is no checkpoint, so a Pi summary is made instead.`, "warning");
	}

	/** Makes a checkpoint if the method asks for one. Undefined means that the caller must make a Pi summary. */
	async function compactNatively(ctx: ExtensionContext, preparation: Preparation, request: CompactionRequest) {
		const method = methodNow(ctx);
		if (method === "pi") return undefined;
		const material = method === "both" && (await prepareSummary(services, ctx, preparation, request.signal));
		const stop = new AbortController();
		const signal = AbortSignal.any([stop.signal, ...(request.signal ? [request.signal] : [])]);
		const readable = material
			? writeSummary(services, ctx, material, { ...request, signal }).catch((error) => {
					if (!signal.aborted) host.tell(`The readable summary failed: ${errorMessage(error)}`, "warning");
					return undefined;
				})
			: undefined;
		try {
			const { details, usage } = await makeCheckpoint(services, ctx, request);
			const { summary = CHECKPOINT_PLACEHOLDER, details: fileLists, usage: summaryUsage } = (await readable) ?? {};
			// The next summary carries the file lists on from these details.
			return { summary, details: { ...Object(fileLists), ...details }, usage: addUsage(usage, summaryUsage) };
		} catch (error) {
			giveUpCheckpoint(error, ctx, request);
			return await readable;
		} finally {
			stop.abort();
		}
	}

	async function summariseEverything(ctx: ExtensionContext, request: CompactionRequest): Promise<Compacted> {
		return writeSummary(services, ctx, await prepareSummary(services, ctx, KEEP_NOTHING, request.signal), request);
	}

	return {
		/** Undefined leaves the summary to Pi, or to another extension. */
		async beforeCompact(event: SessionBeforeCompactEvent, ctx: ExtensionContext) {
			const { preparation, reason, branchEntries } = event;
			const { firstKeptEntryId, tokensBefore } = preparation;
			const adapted = host.profile().adapter === "full";
			const { contextWindow } = selectedModel(ctx);
			if (
				adapted &&
				reason === "threshold" &&
				lastCompactionGainedNothing(branchEntries, tokensBefore, contextWindow)
			) {
				const remedy = "Start a new session with /new, or lower the preserved user messages or Pi's keepRecentTokens.";
				const previous = branchEntries.findLast((entry) => entry.type === "compaction")?.id;
				host.warnOnce(`The last compaction freed almost nothing, so it is not repeated.\n${remedy}`, previous);
				return { cancel: true };
			}
			const answer = (compacted: Compacted) => ({ compaction: { ...compacted, firstKeptEntryId, tokensBefore } });
			const native = await compactNatively(ctx, preparation, event);
			if (native) return answer(native);

			const material = await prepareSummary(services, ctx, preparation, event.signal);
			const tooLongForPi = adapted && needsPieces(ctx, material);
			if (!tooLongForPi && defaultSummary.delegate(ctx, preparation, material)) return undefined;
			return answer(await writeSummary(services, ctx, material, event));
		},

		/** Records the compaction that Pi has just written. */
		afterCompact(ctx: ExtensionContext): void {
			// Pi finds the event's own entry by its summary, which every checkpoint shares, so the branch is asked instead.
			const compaction = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "compaction");
			if (!compaction || host.profile().adapter !== "full") return;
			const { customType, data } = recordWithinWindow(services, ctx, compaction);
			host.pi.appendEntry(customType, data);
		},

		/** Compacts all that is in context by the selected method, and keeps no recent messages. Writes no entry. */
		async compactEverything(ctx: ExtensionContext, request: CompactionRequest): Promise<Compacted> {
			return (await compactNatively(ctx, KEEP_NOTHING, request)) ?? summariseEverything(ctx, request);
		},
		summariseEverything,
		record: (ctx: ExtensionContext, compacted: Compacted | undefined) => compactionRecord(services, ctx, compacted),
		recordWithinWindow: (ctx: ExtensionContext, compacted: Compacted) => recordWithinWindow(services, ctx, compacted),
	};
}
