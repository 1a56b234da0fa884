/** Runs the projection on the live session, first making a summary if the route cannot read its checkpoint. */
import type { AgentBeforeSettleEvent, BoundaryResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readCheckpoint, routeKey } from "../../src/context/checkpoint.ts";
import { type AgentMessage, isCustom, isRejection, REJECTION_ENTRY, replyOf } from "../../src/context/entries.ts";
import { identityOf } from "../../src/context/identity.ts";
import type { Audience } from "../../src/context/present.ts";
import { project, refusedAt } from "../../src/context/project.ts";
import { activeStorage, type Env } from "./env.ts";
import { screenEach } from "./hooks.ts";
import { addressOf, readLog, routeOf, selectedModel } from "./session.ts";

export async function requestMessages(
	env: Env,
	ctx: ExtensionContext,
	messages: AgentMessage[],
	audience: Audience,
	signal: AbortSignal | undefined,
): Promise<AgentMessage[]> {
	const log = readLog(env, ctx);
	const encrypted = log.some((at) => (at.type === "compaction" ? readCheckpoint(at) : isCustom(at, REJECTION_ENTRY)));
	const route = encrypted ? await routeOf(ctx) : addressOf(selectedModel(ctx));
	const session = { log, shown: ctx.sessionManager.buildSessionProjection().entries, screened: env.screened };
	const storage = activeStorage(env);
	const to = { ...audience, route, storage, family: storage === "remote" ? identityOf(ctx).sessionId : undefined };
	let projection = project(messages, session, to);
	if (projection.unreadable) {
		const { checkpoint, reason } = projection.unreadable;
		await (await import("./stand-in.ts")).makeStandIn(env, ctx, checkpoint, reason, signal);
		session.log = readLog(env, ctx);
		projection = project(messages, session, to);
	}
	if (projection.unscreened.size > 0) {
		const screened = await screenEach(env, ctx, [...projection.unscreened.values()]);
		for (const [index, name] of [...projection.unscreened.keys()].entries()) env.screened.set(name, screened[index]);
		projection = project(messages, session, to);
	}
	if (projection.checkpoint) env.checkpoints.set(projection.checkpoint.id, projection.checkpoint.items);
	return projection.messages;
}

/** The data of a rejection entry for the selected route. Undefined when that is what the last attempt already did. */
export async function newRejection(env: Env, ctx: ExtensionContext) {
	const log = readLog(env, ctx);
	const route = await routeOf(ctx);
	const at = refusedAt(log, route);
	const succeeded = log
		.slice(at + 1)
		.some((entry) => entry.type === "compaction" || (replyOf(entry)?.stopReason ?? "error") !== "error");
	return at < 0 || succeeded ? { protocol: 1, route: routeKey(route) } : undefined;
}

export async function retryWithoutRejected(
	env: Env,
	event: AgentBeforeSettleEvent,
	ctx: ExtensionContext,
): Promise<BoundaryResult | undefined> {
	const failed = event.context.contextEntries.findLast(({ messages }) => messages[0]?.role === "assistant");
	const data = failed?.messages.some(isRejection) && (await newRejection(env, ctx));
	if (!failed || !data) return undefined;
	env.host.tell("The server rejected this session's encrypted state. Trying again without it.", "warning");
	return {
		entries: [
			...event.entries,
			{ type: "context_edit", targetId: failed.sourceEntry.id, replacement: null },
			{ type: "custom", customType: REJECTION_ENTRY, data },
		],
		continue: true,
	};
}
