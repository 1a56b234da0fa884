import type { AgentBeforeSettleEvent } from "@earendil-works/pi-coding-agent";

/** The run's last reply while it is still in context, with the edit that takes it out so that the request is made again. */
export function lastReplyOf({ context }: AgentBeforeSettleEvent) {
	const entry = context.contextEntries.findLast(({ messages }) => messages[0]?.role === "assistant");
	const message = entry?.messages[0];
	if (!entry || !message) return undefined;
	return { message, removal: { type: "context_edit", targetId: entry.sourceEntry.id, replacement: null } as const };
}
