/** The *log* is a branch with its archived windows put back in place. This builds it, and finds what is in context. */
import {
	buildSessionProjection,
	type CompactionEntry,
	type SessionEntry,
	sessionEntryToContextMessages,
} from "@earendil-works/pi-coding-agent";
import { isWindowCut } from "./checkpoint.ts";
import { type AgentMessage, ARCHIVE_ENTRY, fieldsOf, isCustom, windowMarkedBy } from "./entries.ts";

/** What an archive's branch summary becomes in the log, where the model does not see it. Never stored. */
export const ARCHIVE_SUMMARY = "archive-summary";

export type FindEntry = (id: string) => SessionEntry | undefined;

/** The entries that an archive manifest names, oldest first. Fewer when the session file lacks some. */
function archivedEntries(leafId: unknown, seen: Set<string>, find: FindEntry): SessionEntry[] {
	const entries: SessionEntry[] = [];
	for (let id = leafId; typeof id === "string" && !seen.has(id); id = entries.at(-1)?.parentId) {
		seen.add(id);
		const entry = find(id);
		if (entry) entries.push(entry);
	}
	return entries.reverse();
}

/** Tree storage moves finished windows to side branches. This returns the branch as it would be without that. */
export function withArchivedWindows(branch: SessionEntry[], find: FindEntry): SessionEntry[] {
	const manifests = new Map<string | null, Record<string, unknown>>();
	for (const entry of branch) {
		if (isCustom(entry, ARCHIVE_ENTRY)) manifests.set(entry.parentId, fieldsOf(entry));
		// Our own summaries also name their archive, because a branch may fork off before the manifest that follows them.
		else if (entry.type === "branch_summary" && fieldsOf(entry).archivedLeafId)
			manifests.set(entry.id, fieldsOf(entry));
	}
	if (manifests.size === 0) return branch;
	const seen = new Set(branch.map((entry) => entry.id));
	return branch.flatMap((entry) => {
		const manifest = manifests.get(entry.id);
		if (!manifest || entry.type !== "branch_summary") return entry;
		const entries = archivedEntries(manifest.archivedLeafId, seen, find);
		const { compactionEntryId } = manifest;
		// Without the checkpoint that it refers to, the summary is all that is left, so the model gets it.
		if (compactionEntryId && !entries.some(({ id }) => id === compactionEntryId)) return [...entries, entry];
		const { id, parentId, timestamp, summary } = entry;
		return [...entries, { type: "custom", customType: ARCHIVE_SUMMARY, id, parentId, timestamp, data: { summary } }];
	});
}

/** The part of a log that the model has in context. */
export interface ContextView {
	/** The compaction whose summary or checkpoint opens the context. */
	base?: CompactionEntry;
	/** Entries from before the latest compaction that Pi keeps after a summary. */
	kept: SessionEntry[];
	/** Entries after the latest compaction or cut. */
	later: SessionEntry[];
	/** The index in the log of the latest window that began with no summary, or -1. */
	cutAt: number;
}

/** The index of the latest marker by which pi-codex-conversion cut the conversation, or -1. */
function trimmedAt(log: SessionEntry[]): number {
	let at = -1;
	/** In that package, a Tree archive without a checkpoint makes the next marker cut too. */
	let archivedBare = false;
	for (const [index, entry] of log.entries()) {
		const window = windowMarkedBy(entry);
		if (window && (window.trimPreviousWindow || archivedBare)) at = index;
		if (window || entry.type === "compaction") archivedBare = false;
		else if (isCustom(entry, ARCHIVE_ENTRY)) archivedBare = !fieldsOf(entry).compactionEntryId;
	}
	return at;
}

export function contextViewOf(log: SessionEntry[]): ContextView {
	const trimAt = trimmedAt(log);
	const cutAt = Math.max(
		trimAt,
		log.findLastIndex((entry) => entry.type === "compaction" && isWindowCut(entry)),
	);
	const compactionAt = log.findLastIndex((entry) => entry.type === "compaction");
	const compaction = log[compactionAt];
	if (compaction?.type !== "compaction" || trimAt > compactionAt)
		return { kept: [], later: log.slice(Math.max(trimAt, 0)), cutAt };

	const base = isWindowCut(compaction) ? undefined : compaction;
	const keptAt = log.findLastIndex((entry) => entry.id === compaction.firstKeptEntryId);
	const kept = keptAt < 0 ? [] : log.slice(base ? keptAt : Math.max(keptAt, trimAt), compactionAt);
	return { base, kept, later: log.slice(compactionAt + 1), cutAt };
}

/** The messages of those entries that a context edit changes. Only Pi's projection of a whole chain applies edits. */
function editedIn(entries: SessionEntry[]): Map<string, AgentMessage[]> {
	const targets = new Set(entries.flatMap((entry) => (entry.type === "context_edit" ? entry.targetId : [])));
	const chain = entries
		.filter((entry) => entry.type === "context_edit" || targets.has(entry.id))
		.map((entry, index, all) => ({ ...entry, parentId: all[index - 1]?.id ?? null }));
	return new Map(buildSessionProjection(chain).entries.map(({ sourceEntry, messages }) => [sourceEntry.id, messages]));
}

/** A function from each of these entries to its messages, with context edits applied and Pi's prompt state left out. */
export function messageReaderFor(entries: SessionEntry[]): (entry: SessionEntry) => AgentMessage[] {
	const edited = editedIn(entries);
	return (entry) =>
		entry.type === "compaction"
			? []
			: (edited.get(entry.id) ?? sessionEntryToContextMessages(entry)).filter(({ role }) => role !== "system");
}

export function messagesOf(entries: SessionEntry[]): AgentMessage[] {
	return entries.flatMap(messageReaderFor(entries));
}
