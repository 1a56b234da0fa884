/** Tree storage: a finished window becomes a side branch of the session. */
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../../src/common/errors.ts";
import type { Summary } from "../../../src/context/compaction/summary.ts";
import {
	ARCHIVE_ENTRY,
	type ContextWindow,
	NOTE_SNAPSHOT_ENTRY,
	windowMarkedBy,
} from "../../../src/context/entries.ts";
import { messagesOf } from "../../../src/context/log.ts";
import { readNotes, snapshotOf } from "../../../src/context/notes/files.ts";
import { identityOf } from "../../../src/context/notes/identity.ts";
import { entriesToArchive, stateToCarry } from "../../../src/context/notes/tree-storage.ts";
import { type WritableSession, writableSession } from "../../pi-compat/session-writes.ts";
import { readLog } from "../session.ts";
import { summariseTranscript } from "../summarise.ts";
import type { NotesServices } from "./services.ts";

/** Repeats what the archived entries last said about the model and about each extension's state. */
function carryState(session: WritableSession, entries: SessionEntry[]): void {
	for (const entry of stateToCarry(entries)) {
		if (entry.type === "model_change") session.appendModelChange(entry.provider, entry.modelId);
		else if (entry.type === "thinking_level_change") session.appendThinkingLevelChange(entry.thinkingLevel);
		else if (entry.type === "custom") session.appendCustomEntry(entry.customType, entry.data);
	}
}

/**
 * Moves the leaf back to where the window began, and resolves to the id of the branch summary left there.
 * `readable` is a summary of the window, if one has been made already.
 */
export async function archiveWindow(
	{ host, hooks }: NotesServices,
	ctx: ExtensionContext,
	window: ContextWindow,
	readable: string | undefined,
	signal: AbortSignal | undefined,
): Promise<string> {
	const session = writableSession(ctx);
	const windowEntries = () => entriesToArchive(ctx.sessionManager.getBranch());
	const summary: Summary = readable
		? { text: readable }
		: await summariseTranscript(hooks, ctx, { messages: messagesOf(windowEntries()) }, signal).catch((error) => {
				signal?.throwIfAborted();
				host.tell(`${errorMessage(error)}\nThe window is archived without one.`, "warning");
				return { text: "" };
			});

	// Nothing waits from here on, so no entry can be written between the reading and the move.
	const entries = windowEntries();
	const archivedLeafId = ctx.sessionManager.getLeafId() ?? "";
	const notes = readNotes(readLog(ctx), identityOf(ctx).agentName);
	const branchBaseId = entries[0] ? entries[0].parentId : archivedLeafId;
	const text = summary.text || `Context window ${window.windowNumber + 1} was archived.`;
	// This one entry moves the leaf and names the archive, so a crash after it loses nothing.
	const summaryEntryId = session.branchWithSummary(branchBaseId, text, { archivedLeafId }, true, summary.usage);
	session.appendCustomEntry(ARCHIVE_ENTRY, {
		protocol: 1,
		strategy: "codex-context-tree",
		windowId: window.currentWindowId,
		boundaryEntryId: entries.findLast((entry) => windowMarkedBy(entry))?.id,
		summaryEntryId,
		archivedLeafId,
		branchBaseId,
	});
	session.appendCustomEntry(NOTE_SNAPSHOT_ENTRY, snapshotOf(notes.values()));
	carryState(session, entries);
	return summaryEntryId;
}
