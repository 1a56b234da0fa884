/** Under Tree storage: which entries move to a side branch when a window closes, and which are repeated after it. */
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { ARCHIVE_ENTRY, isCustom, needsProjection } from "../entries.ts";

const OWN_ENTRY = /^(codex-context-|pi-codex-checkpoint-)/;

function isConversation(entry: SessionEntry): boolean {
	if (entry.type === "message") return entry.message.role !== "system";
	return entry.type === "custom_message" || entry.type === "compaction" || entry.type === "branch_summary";
}

/** The entries since the last archive, from their first message on. What precedes that is set-up, and stays. */
export function entriesToArchive(branch: SessionEntry[]): SessionEntry[] {
	const since = branch.slice(branch.findLastIndex((entry) => isCustom(entry, ARCHIVE_ENTRY)) + 1);
	return since.slice(Math.max(0, since.findIndex(isConversation)));
}

/** Of archived entries, the latest change of model and of thinking level, and each extension's latest of each type. */
export function stateToCarry(archived: SessionEntry[]): SessionEntry[] {
	const state = archived.filter((entry) =>
		entry.type === "custom"
			? !needsProjection(entry) && !OWN_ENTRY.test(entry.customType)
			: entry.type === "model_change" || entry.type === "thinking_level_change",
	);
	const kindOf = (entry: SessionEntry) => (entry.type === "custom" ? `custom ${entry.customType}` : entry.type);
	return [...new Map(state.map((entry) => [kindOf(entry), entry])).values()];
}
