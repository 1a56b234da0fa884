/**
 * Runs other extensions' context hooks on stored messages that reach a model outside Pi's agent loop. What a hook masks
 * or removes in a turn must be missing from summaries and checkpoints too.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AgentMessage } from "../../src/context/entries.ts";
import type { Host } from "../host/host.ts";
import { requestStepsOf } from "../pi-compat/request-steps.ts";

export type ContextHooks = ReturnType<typeof createContextHooks>;

export function createContextHooks(host: Host) {
	let activeRuns = 0;

	/** Runs every context hook except our own projection, as Pi does before a turn. */
	async function transform(ctx: ExtensionContext, messages: AgentMessage[]): Promise<AgentMessage[]> {
		const steps = requestStepsOf(ctx);
		if (!steps) {
			host.warnOnce("In this host, other extensions' context hooks do not apply to compaction or to what it keeps.");
			return messages;
		}
		activeRuns++;
		try {
			return await steps.transformContext(messages);
		} finally {
			activeRuns--;
		}
	}

	/** Each message as the hooks leave it, or undefined in its place if they remove it. What they add is left out. */
	async function applyToEach(ctx: ExtensionContext, messages: AgentMessage[]): Promise<(AgentMessage | undefined)[]> {
		if (messages.length === 0) return [];
		const { createMatcher } = await import("../../src/context/projection/merge.ts");
		// Some hooks attach a remark to the last message for one turn only. This message takes it, and is thrown away.
		const last: AgentMessage = { role: "user", content: [{ type: "text", text: "Continue." }], timestamp: Date.now() };
		const transformed = await transform(ctx, [...messages, last]);
		return messages.map(createMatcher(transformed.map((message) => [message, message])));
	}

	return {
		transform,
		applyToEach,
		/** The messages that the hooks leave, as they leave them. */
		apply: async (ctx: ExtensionContext, messages: AgentMessage[]) =>
			(await applyToEach(ctx, messages)).filter((message) => message !== undefined),
		/** True while we run the hooks. Our own projection is one of them, and must then do nothing. */
		running: () => activeRuns > 0,
	};
}
