/** Finds the tool calls during which Pi was killed. They may have changed files, and left no record of it. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../common/values.ts";
import { PATCH_TOOL } from "../patch/tool.ts";
import { REWIND_ENTRY } from "./entries.ts";

/** The index among `entries` of each reply that has such a call. */
export function repliesWithCutOffCalls(entries: SessionEntry[]): number[] {
	const replies: { position: number; unanswered: Set<string> }[] = [];
	for (const [position, entry] of entries.entries()) {
		const message = entry.type === "message" ? entry.message : undefined;
		const unanswered = replies.at(-1)?.unanswered;
		if (message?.role === "assistant" && message.stopReason === "toolUse") {
			// An interrupted patch is rolled back, so it leaves no change behind.
			const ids = message.content.flatMap((part) =>
				part.type === "toolCall" && part.name !== PATCH_TOOL ? part.id : [],
			);
			replies.push({ position, unanswered: new Set(ids) });
		} else if (message?.role === "toolResult") {
			unanswered?.delete(message.toolCallId);
			// When the user stops a run, its current call fails, and the later ones neither run nor get a result.
			if (message.isError) unanswered?.clear();
		} else if (isRecordOfCalls(entry)) unanswered?.clear();
	}
	return replies.filter(({ unanswered }) => unanswered.size > 0).map(({ position }) => position);
}

/** When Pi is closed in good order, the calls that are still running get a record, although they get no result. */
function isRecordOfCalls(entry: SessionEntry): boolean {
	return (
		entry.type === "custom" && entry.customType === REWIND_ENTRY && isRecord(entry.data) && entry.data.kind === "calls"
	);
}
