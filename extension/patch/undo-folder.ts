/** Ties the folder for undo data to the session, so that with `--no-session` nothing outlives it. */
import { lazy } from "../../src/common/values.ts";
import { openUndoFolder, type UndoFolder } from "../../src/patch/locations.ts";
import type { Host } from "../host/host.ts";
import { createHandover } from "../pi-compat/session-handover.ts";

/** A fork or a reload starts the extension anew, with session entries that still refer to the old folder's records. */
const previousFolder = createHandover<UndoFolder | undefined>();

const keepsEntries = (reason: string) => reason === "fork" || reason === "reload";

export function trackUndoFolder(host: Host) {
	const closing: (() => Promise<void>)[] = [];
	let inherited: UndoFolder | undefined;
	let isSaved = false;
	const folder = lazy(() => inherited ?? openUndoFolder(host.agentDir, isSaved));

	host.pi.on("session_start", ({ reason }, ctx) => {
		isSaved = ctx.sessionManager.getSessionFile() !== undefined;
		if (isSaved || !keepsEntries(reason)) return;
		inherited ??= previousFolder.take();
	});
	host.pi.on("session_shutdown", async ({ reason }) => {
		await Promise.allSettled(closing.map((listener) => listener()));
		const used = folder.peek() ?? inherited;
		if (!isSaved && keepsEntries(reason)) previousFolder.leave(used);
		else used?.release();
	});

	return {
		path: () => folder().path,
		beforeClose: (listener: () => Promise<void>) => void closing.push(listener),
	};
}
