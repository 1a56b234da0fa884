/** Builds the entries that close one window and open the next. */
import type {
	CompactionEntryDraft,
	CustomEntryDraft,
	CustomMessageEntryDraft,
	ExtensionContext,
	SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { explainError } from "../../../src/common/errors.ts";
import { CHECKPOINT_PLACEHOLDER, WINDOW_PLACEHOLDER } from "../../../src/context/checkpoint.ts";
import { currentWindow, WINDOW_MESSAGE } from "../../../src/context/entries.ts";
import { contextViewOf, messageReaderFor } from "../../../src/context/log.ts";
import { readNotes, recentNotes } from "../../../src/context/notes/files.ts";
import { identityOf } from "../../../src/context/notes/identity.ts";
import {
	latestRequests,
	markerText,
	nextWindow,
	quoteNotes,
	quoteRequests,
	requestHint,
	windowMessage,
} from "../../../src/context/notes/windows.ts";
import { isNotesOnly } from "../../../src/context/strategy.ts";
import type { Host } from "../../host/host.ts";
import type { CompactionRequest } from "../compaction/services.ts";
import { readLog } from "../session.ts";
import { archiveWindow } from "./archive.ts";
import { callRemote } from "./remote-service.ts";
import { activeStorage, type NotesServices } from "./services.ts";

const LISTED_NOTES = 5;

export interface Rollover {
	compaction: Omit<CompactionEntryDraft, "type">;
	record: CustomEntryDraft;
	marker: CustomMessageEntryDraft;
}

const latestNotes = (ctx: ExtensionContext, log: SessionEntry[]) =>
	recentNotes(readNotes(log, identityOf(ctx).agentName), LISTED_NOTES);

/** Marker lines that say where the model finds its notes and the user's requests. */
async function pointers(
	host: Host,
	ctx: ExtensionContext,
	log: SessionEntry[],
	signal?: AbortSignal,
): Promise<string[]> {
	if (activeStorage(host) === "remote") {
		const { text } = await callRemote(ctx, "notes", { action: "thread_hint" }, { signal });
		return typeof text === "string" ? [text] : [];
	}
	const paths = latestNotes(ctx, log).map((note) => note.path);
	return [paths.length > 0 ? `Latest notes: ${paths.join(", ")}` : "", requestHint(log)];
}

/** A marker for the window that the session is in, if it has none yet. It removes nothing from the context. */
export async function missingMarker(host: Host, ctx: ExtensionContext): Promise<CustomMessageEntryDraft | undefined> {
	const log = readLog(ctx);
	const { base, kept, later } = contextViewOf(log);
	// A jump or a crash can leave a branch between a cut and its marker.
	if (currentWindow(base ? log : [...kept, ...later])) return undefined;
	const lines = await pointers(host, ctx, log).catch((error) => {
		host.tell(explainError(error), "warning");
		return [];
	});
	const window = nextWindow(currentWindow(log));
	return windowMessage("window", window, markerText(window, identityOf(ctx).agentName, lines));
}

/** Throws before anything is written, so that a failure leaves the current window in place. */
export async function rollOver(
	services: NotesServices,
	ctx: ExtensionContext,
	request: CompactionRequest,
): Promise<Rollover> {
	const { host, hooks } = services;
	const compactor = await services.compactor();
	const storage = activeStorage(host);
	const log = readLog(ctx);
	const lines = await pointers(host, ctx, log, request.signal);
	const compacted = isNotesOnly(host.profile(), host.settings())
		? undefined
		: await compactor.compactEverything(ctx, request);
	// A compaction carries the request itself, and Remote notes cannot be read here.
	if (!compacted)
		lines.push(...quoteRequests(await hooks.apply(ctx, latestRequests(log).flatMap(messageReaderFor(log)))));
	if (storage !== "remote") lines.push(...quoteNotes(latestNotes(ctx, log)));

	const previous = currentWindow(log) ?? nextWindow(undefined);
	const window = nextWindow(previous);
	let firstKeptEntryId: string | null = null;
	if (storage === "tree") {
		const readable = compacted?.summary === CHECKPOINT_PLACEHOLDER ? undefined : compacted?.summary;
		firstKeptEntryId = await archiveWindow(services, ctx, previous, readable, request.signal);
		lines.push(`Summary of the previous window (history item id): ${firstKeptEntryId}`);
	}
	const { sessionId, agentName } = identityOf(ctx);
	const historyOf = storage === "remote" ? sessionId : "session";
	const cut = {
		summary: WINDOW_PLACEHOLDER,
		details: { strategy: WINDOW_MESSAGE, protocol: 1, windowId: window.currentWindowId, historyOf },
	};
	return {
		compaction: { ...(compacted ?? cut), firstKeptEntryId },
		record: compactor.record(ctx, compacted),
		marker: windowMessage("window", window, markerText(window, agentName, lines)),
	};
}
