/** Tree storage: a finished window becomes a side branch of the session. */
import { type ExtensionContext, type SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import {
	ARCHIVE_ENTRY,
	type ContextWindow,
	isCustom,
	markedWindow,
	NOTE_SNAPSHOT_ENTRY,
	shapesContext,
} from "../../src/context/entries.ts";
import { identityOf } from "../../src/context/identity.ts";
import { messagesOf } from "../../src/context/log.ts";
import { foldNotes, snapshotOf } from "../../src/context/notes.ts";
import type { Env } from "./env.ts";
import { readLog } from "./session.ts";
import { type Summary, summariseTranscript } from "./summarise.ts";

const OWN_ENTRY = /^(codex-context-|pi-codex-checkpoint-)/;

function isConversation(entry: SessionEntry): boolean {
	if (entry.type === "message") return entry.message.role !== "system";
	return entry.type === "custom_message" || entry.type === "compaction" || entry.type === "branch_summary";
}

/** Repeats what the archived entries last said about the model and about each extension's state. */
function carryState(session: SessionManager, entries: SessionEntry[]): void {
	const latest = new Map(
		entries.map((entry) => [entry.type === "custom" ? `custom ${entry.customType}` : entry.type, entry]),
	);
	for (const entry of latest.values()) {
		if (entry.type === "model_change") session.appendModelChange(entry.provider, entry.modelId);
		else if (entry.type === "thinking_level_change") session.appendThinkingLevelChange(entry.thinkingLevel);
		else if (entry.type === "custom" && !shapesContext(entry) && !OWN_ENTRY.test(entry.customType))
			session.appendCustomEntry(entry.customType, entry.data);
	}
}

/**
 * Moves the leaf back to where the window began, and resolves to the id of the branch summary left there.
 * Pi's own navigation is not used: it needs the run to end, and makes extensions drop their live state.
 */
export async function archiveWindow(
	env: Env,
	ctx: ExtensionContext,
	window: ContextWindow,
	readable: string | undefined,
	signal: AbortSignal | undefined,
): Promise<string> {
	const session = ctx.sessionManager;
	if (!(session instanceof SessionManager))
		throw new UserError("This host's sessions cannot branch.", "Choose Local storage.");
	const open = () => {
		const branch = session.getBranch();
		const since = branch.slice(branch.findLastIndex((entry) => isCustom(entry, ARCHIVE_ENTRY)) + 1);
		return since.slice(Math.max(0, since.findIndex(isConversation)));
	};
	const summary: Summary = readable
		? { text: readable }
		: await summariseTranscript(env, ctx, { messages: messagesOf(open()) }, signal).catch((error) => {
				signal?.throwIfAborted();
				env.host.tell(`${errorMessage(error)}\nThe window is archived without one.`, "warning");
				return { text: "" };
			});

	// Nothing waits from here on, so no entry can be written between the reading and the move.
	const entries = open();
	const archivedLeafId = session.getLeafId() ?? "";
	const notes = foldNotes(readLog(env, ctx), identityOf(ctx).agentName);
	const branchBaseId = entries[0] ? entries[0].parentId : archivedLeafId;
	const text = summary.text || `Context window ${window.windowNumber + 1} was archived.`;
	// This one entry moves the leaf and names the archive, so a crash after it loses nothing.
	const summaryEntryId = session.branchWithSummary(branchBaseId, text, { archivedLeafId }, true, summary.usage);
	session.appendCustomEntry(ARCHIVE_ENTRY, {
		protocol: 1,
		strategy: "codex-context-tree",
		windowId: window.currentWindowId,
		boundaryEntryId: entries.findLast((entry) => markedWindow(entry))?.id,
		summaryEntryId,
		archivedLeafId,
		branchBaseId,
	});
	session.appendCustomEntry(NOTE_SNAPSHOT_ENTRY, snapshotOf(notes.values()));
	carryState(session, entries);
	return summaryEntryId;
}
