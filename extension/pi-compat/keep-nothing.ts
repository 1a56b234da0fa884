/**
 * Answers `session_before_compact` with a compaction that keeps no messages, which is how `/compact` opens a new
 * window.
 *
 * Assumes: Pi takes `firstKeptEntryId: null` there, as it documents for `turn_end`, although the hook's type says
 * string.
 *
 * If that fails: Pi reports the compaction as failed, and the context stays as it is.
 */
import type { CompactionEntryDraft, CompactionResult } from "@earendil-works/pi-coding-agent";

export function asHookCompaction(draft: Omit<CompactionEntryDraft, "type">, tokensBefore: number): CompactionResult {
	return { ...draft, tokensBefore, firstKeptEntryId: draft.firstKeptEntryId as string };
}
