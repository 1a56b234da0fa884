/** Runs the projection on the live session, once for a request. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readCheckpoint } from "../../../src/context/checkpoint.ts";
import { type AgentMessage, type Item, isCustom, REJECTION_ENTRY } from "../../../src/context/entries.ts";
import { identityOf } from "../../../src/context/notes/identity.ts";
import { merge, type PlannedMessage } from "../../../src/context/projection/merge.ts";
import type { Audience } from "../../../src/context/projection/present.ts";
import { checkpointNeedingSummary, planMessages } from "../../../src/context/projection/project.ts";
import { storageOf } from "../../../src/context/strategy.ts";
import type { Host } from "../../host/host.ts";
import type { ContextHooks } from "../hooks.ts";
import { addressOf, readLog, routeOf, selectedModel } from "../session.ts";

export type Projector = ReturnType<typeof createProjector>;

export function createProjector(host: Host, hooks: ContextHooks) {
	const checkpoints = new Map<string, Item[]>();
	/**
	 * What other extensions' hooks made of stored messages in this run, by `storedKey`. Undefined if they removed one.
	 */
	const hookResults = new Map<string, AgentMessage | undefined>();

	/** Pi has run the hooks on its own messages. This runs them on those that the plan took from the stored session. */
	async function applyHooks(ctx: ExtensionContext, planned: PlannedMessage[]): Promise<PlannedMessage[]> {
		const unseen = planned.filter(({ storedKey }) => storedKey && !hookResults.has(storedKey));
		const results = await hooks.applyToEach(
			ctx,
			unseen.map(({ message }) => message),
		);
		for (const [index, { storedKey = "" }] of unseen.entries()) hookResults.set(storedKey, results[index]);
		return planned.flatMap((item) => {
			if (!item.storedKey) return item;
			const message = hookResults.get(item.storedKey);
			return message ? { ...item, message } : [];
		});
	}

	return {
		/** The items of each checkpoint that has been sealed into messages, by entry id. `unseal` needs them. */
		checkpoints: checkpoints as ReadonlyMap<string, Item[]>,
		forgetHookResults: () => hookResults.clear(),

		/**
		 * `messages` are Pi's, after other extensions' hooks. A checkpoint that the route cannot use is summarised first.
		 */
		async project(
			ctx: ExtensionContext,
			messages: AgentMessage[],
			audience: Audience,
			signal: AbortSignal | undefined,
		) {
			let log = readLog(ctx);
			const hasEncryptedState = log.some((entry) =>
				entry.type === "compaction" ? readCheckpoint(entry) : isCustom(entry, REJECTION_ENTRY),
			);
			const route = hasEncryptedState ? await routeOf(ctx) : addressOf(selectedModel(ctx));
			const unusable = hasEncryptedState && checkpointNeedingSummary(log, route);
			if (unusable) {
				const { makeCheckpointSummary } = await import("./checkpoint-summary.ts");
				await makeCheckpointSummary(host, hooks, ctx, unusable.checkpoint, unusable.reason, signal);
				log = readLog(ctx);
			}

			const storage = storageOf(host.profile(), host.settings());
			const family = storage === "remote" ? identityOf(ctx).sessionId : undefined;
			const piEntries = ctx.sessionManager.buildSessionProjection().entries;
			const plan = planMessages(log, piEntries, { ...audience, route, storage, family });
			if (plan.checkpoint) checkpoints.set(plan.checkpoint.id, plan.checkpoint.items);
			const beforeHooks = piEntries.flatMap((entry) => entry.messages);
			return merge(messages, beforeHooks, await applyHooks(ctx, plan.messages), audience, storage === "remote");
		},
	};
}
