/** A way to step in when a run is about to end on an error. */
import type {
	AgentBeforeSettleEvent,
	BoundaryResult,
	ExtensionAPI,
	ExtensionContext,
} from "@earendil-works/pi-coding-agent";

type Handler = (event: AgentBeforeSettleEvent, ctx: ExtensionContext) => Promise<BoundaryResult | undefined>;

/**
 * A standing `agent_before_settle` handler makes Pi rebuild its context after every run, so this one listens only when
 * asked to, and then once.
 */
export function createFailedRunHandler(pi: ExtensionAPI, handle: Handler) {
	let unsubscribe: (() => void) | undefined;
	function stopListening(): void {
		unsubscribe?.();
		unsubscribe = undefined;
	}
	return {
		stopListening,
		listenOnce(): void {
			unsubscribe ??= pi.on("agent_before_settle", (event, ctx) => {
				stopListening();
				return handle(event, ctx);
			});
		},
	};
}

/** The run's last reply while it is still in context, with the edit that takes it out so that the request is made again. */
export function lastReplyOf({ context }: AgentBeforeSettleEvent) {
	const entry = context.contextEntries.findLast(({ messages }) => messages[0]?.role === "assistant");
	const message = entry?.messages[0];
	if (!entry || !message) return undefined;
	return { message, removal: { type: "context_edit", targetId: entry.sourceEntry.id, replacement: null } as const };
}
