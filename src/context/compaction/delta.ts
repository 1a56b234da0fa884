/** Lets a compaction request continue the last turn on the socket, so that only the new items are sent. */
import type { Message } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isCustom, REJECTION_ENTRY, replyOf } from "../entries.ts";

/**
 * `lastTurn` is what the last turn sent, followed by its reply. Hooks need not edit messages the same way twice, so
 * `messages` is made to begin with exactly that, unless an entry since then has rewritten the history.
 */
export function continueLastTurn(lastTurn: Message[], messages: Message[], log: SessionEntry[]): Message[] {
	const reply = lastTurn.at(-1);
	if (reply?.role !== "assistant") return messages;
	const isReply = (other: Message | undefined) =>
		other?.role === "assistant" && other.timestamp === reply.timestamp && other.responseId === reply.responseId;
	const since = log.slice(log.findLastIndex((entry) => isReply(replyOf(entry))) + 1);
	const rewritesHistory = (entry: SessionEntry) =>
		entry.type === "compaction" ||
		isCustom(entry, REJECTION_ENTRY) ||
		(entry.type === "context_edit" && !since.some(({ id }) => id === entry.targetId));
	const at = messages.findLastIndex(isReply);
	return at < 0 || since.some(rewritesHistory) ? messages : [...lastTurn, ...messages.slice(at + 1)];
}
