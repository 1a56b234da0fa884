/** The last resort after an overflow. Pi always keeps the newest messages, and those alone can be too large. */
import {
	type AgentBeforeSettleEvent,
	type BoundaryResult,
	type ExtensionContext,
	estimateTokens,
} from "@earendil-works/pi-coding-agent";
import { explainError } from "../../src/common/errors.ts";
import { readCheckpoint } from "../../src/context/checkpoint.ts";
import { isOverflow, replyOf } from "../../src/context/entries.ts";
import { messagesOf, viewOf } from "../../src/context/log.ts";
import { briefingWithin, openingMessages } from "./briefing.ts";
import { compactAll } from "./compaction.ts";
import { CONTEXT_REPLACED, type Env } from "./env.ts";
import { readLog, selectedModel } from "./session.ts";

/** With less than this share of the window left to compact, the fault lies elsewhere. This also rules out a loop. */
const WORTHWHILE_SHARE = 0.2;

export async function compactEverything(
	env: Env,
	event: AgentBeforeSettleEvent,
	ctx: ExtensionContext,
): Promise<BoundaryResult | undefined> {
	const { host } = env;
	const log = readLog(env, ctx);
	const reply = replyOf(log.findLast(replyOf));
	if (!reply || !isOverflow(reply) || host.pi.getSettings().compaction?.enabled === false) return undefined;
	const { base, kept, later } = viewOf(log);
	const messages = messagesOf(base && readCheckpoint(base) ? later : [...kept, ...later]);
	const tokens = messages.reduce((total, message) => total + estimateTokens(message), 0);
	if (tokens < selectedModel(ctx).contextWindow * WORTHWHILE_SHARE) return undefined;

	host.tell("The newest messages do not fit in the context window, so they are compacted too.", "warning");
	try {
		const compacted = await compactAll(env, ctx, { reason: "overflow", signal: ctx.signal });
		const stop = host.pi.on("turn_start", () => {
			stop();
			host.pi.events.emit(CONTEXT_REPLACED, {});
		});
		const compaction = { type: "compaction", ...compacted, firstKeptEntryId: null } as const;
		const after = [briefingWithin(env, ctx, compacted), ...(await openingMessages(env))];
		return { entries: [compaction, ...after, ...event.entries], continue: true };
	} catch (error) {
		host.tell(`Compaction failed, and the context is unchanged: ${explainError(error)}`, "error");
		return undefined;
	}
}
