/** The entries that close one window and open the next. */
import type {
	CompactionEntryDraft,
	CustomEntryDraft,
	CustomMessageEntryDraft,
	ExtensionContext,
	SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { explainError } from "../../src/common/errors.ts";
import { CHECKPOINT_PLACEHOLDER, WINDOW_PLACEHOLDER } from "../../src/context/checkpoint.ts";
import { currentWindow, WINDOW_MESSAGE } from "../../src/context/entries.ts";
import { identityOf } from "../../src/context/identity.ts";
import { viewOf } from "../../src/context/log.ts";
import { foldNotes, recentNotes } from "../../src/context/notes.ts";
import { isNotesOnly } from "../../src/context/strategy.ts";
import { markerText, nextWindow, requestHint, windowMessage } from "../../src/context/windows.ts";
import { archiveWindow } from "./archive.ts";
import { briefing } from "./briefing.ts";
import { compactAll, type Job } from "./compaction.ts";
import { activeStorage, type Env } from "./env.ts";
import { callRemote } from "./remote.ts";
import { readLog } from "./session.ts";

export interface Rollover {
	compaction: Omit<CompactionEntryDraft, "type">;
	after: [briefing: CustomEntryDraft, marker: CustomMessageEntryDraft];
}

/** Where the model finds its notes and the requests. */
async function hintsOf(env: Env, ctx: ExtensionContext, log: SessionEntry[], signal?: AbortSignal): Promise<string[]> {
	if (activeStorage(env) === "remote") {
		const { text } = await callRemote(ctx, "notes", { action: "thread_hint" }, { signal });
		return typeof text === "string" ? [text] : [];
	}
	const paths = recentNotes(foldNotes(log, identityOf(ctx).agentName), 5).map((note) => note.path);
	return [paths.length > 0 ? `Latest notes: ${paths.join(", ")}` : "", requestHint(log)];
}

/** Names the window that the session is in, if nothing does yet. It cuts nothing. */
export async function missingMarker(env: Env, ctx: ExtensionContext): Promise<CustomMessageEntryDraft | undefined> {
	const log = readLog(env, ctx);
	const { base, kept, later } = viewOf(log);
	// A jump or a crash can leave a branch between a cut and its marker.
	if (currentWindow(base ? log : [...kept, ...later])) return undefined;
	const hints = await hintsOf(env, ctx, log).catch((error) => {
		env.host.tell(explainError(error), "warning");
		return [];
	});
	const window = nextWindow(currentWindow(log));
	return windowMessage("window", window, markerText(window, identityOf(ctx).agentName, hints));
}

/** Throws before anything is written, so that a failure leaves the current window in place. */
export async function rollOver(env: Env, ctx: ExtensionContext, request: Omit<Job, "preparation">): Promise<Rollover> {
	const { host } = env;
	const storage = activeStorage(env);
	const log = readLog(env, ctx);
	const hints = await hintsOf(env, ctx, log, request.signal);
	const compacted = isNotesOnly(host.profile(), host.settings()) ? undefined : await compactAll(env, ctx, request);
	const previous = currentWindow(log) ?? nextWindow(undefined);
	const window = nextWindow(previous);

	let firstKeptEntryId: string | null = null;
	if (storage === "tree") {
		const readable = compacted?.summary === CHECKPOINT_PLACEHOLDER ? undefined : compacted?.summary;
		firstKeptEntryId = await archiveWindow(env, ctx, previous, readable, request.signal);
		hints.push(`Summary of the previous window (history item id): ${firstKeptEntryId}`);
	}
	const { sessionId, agentName } = identityOf(ctx);
	const historyOf = storage === "remote" ? sessionId : "session";
	const cut = {
		summary: WINDOW_PLACEHOLDER,
		details: { strategy: WINDOW_MESSAGE, protocol: 1, windowId: window.currentWindowId, historyOf },
	};
	const marker = windowMessage("window", window, markerText(window, agentName, hints));
	return { compaction: { ...(compacted ?? cut), firstKeptEntryId }, after: [briefing(env, ctx, compacted), marker] };
}
