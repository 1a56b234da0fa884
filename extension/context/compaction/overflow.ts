/**
 * The last resort after an overflow that Pi's own compaction did not cure. Pi always keeps the newest messages, and
 * those alone can be too large, in tokens or in bytes. Each step here makes the context smaller, then the run goes on.
 */
import type { AgentBeforeSettleEvent, BoundaryResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { explainError } from "../../../src/common/errors.ts";
import { plural } from "../../../src/common/text.ts";
import { removeOlderImages } from "../../../src/context/compaction/images.ts";
import { endsTooLarge, isWorthCompactingEverything } from "../../../src/context/compaction/policy.ts";
import { replyOf } from "../../../src/context/entries.ts";
import { CONTEXT_REPLACED } from "../../../src/context/events.ts";
import { isOverflow } from "../../../src/context/failures.ts";
import { lastReplyOf } from "../../host/failed-run.ts";
import type { Host } from "../../host/host.ts";
import { openingMessages } from "../opening-messages.ts";
import { readLog, selectedModel } from "../session.ts";
import type { Compactor } from "./compact.ts";

function retryWithFewerImages(host: Host, event: AgentBeforeSettleEvent): BoundaryResult | undefined {
	const { edits, count } = removeOlderImages(event.context.contextEntries);
	if (count === 0) return undefined;
	host.tell(`The request was too large for the server. Trying again without ${plural(count, "image")}.`, "warning");
	// Pi has already taken the failed reply out if it tried to compact.
	const reply = lastReplyOf(event);
	return {
		entries: [...event.entries, ...edits, ...(reply && isOverflow(reply.message) ? [reply.removal] : [])],
		continue: true,
	};
}

export async function recoverFromOverflow(
	host: Host,
	compactor: Compactor,
	event: AgentBeforeSettleEvent,
	ctx: ExtensionContext,
): Promise<BoundaryResult | undefined> {
	const log = readLog(ctx);
	const reply = replyOf(log.findLast(replyOf));
	if (!reply || !isOverflow(reply)) return undefined;
	const tooManyBytes = endsTooLarge(log);
	const withFewerImages = tooManyBytes && retryWithFewerImages(host, event);
	if (withFewerImages) return withFewerImages;
	const mayCompact = host.pi.getSettings().compaction?.enabled !== false;
	if (!mayCompact || !isWorthCompactingEverything(log, selectedModel(ctx).contextWindow)) return undefined;

	const limit = tooManyBytes ? "one request" : "the context window";
	host.tell(`The newest messages do not fit in ${limit}, so they are compacted too.`, "warning");
	try {
		// A checkpoint comes with the user's messages and has an unknown size, so a limit in bytes calls for a summary.
		const compact = tooManyBytes ? compactor.summariseEverything : compactor.compactEverything;
		const compacted = await compact(ctx, { reason: "overflow", signal: ctx.signal });
		const unsubscribe = host.pi.on("turn_start", () => {
			unsubscribe();
			host.pi.events.emit(CONTEXT_REPLACED, {});
		});
		const compaction = { type: "compaction", ...compacted, firstKeptEntryId: null } as const;
		const after = [compactor.recordWithinWindow(ctx, compacted), ...(await openingMessages(host.pi))];
		return { entries: [compaction, ...after, ...event.entries], continue: true };
	} catch (error) {
		host.tell(`Compaction failed, and the context is unchanged: ${explainError(error)}`, "error");
		return undefined;
	}
}
