/** Ties the folder for undo data to the session, so that with `--no-session` nothing outlives it. */
import { lazy } from "../../src/common/values.ts";
import { openUndoFolder, type UndoFolder } from "../../src/patch/locations.ts";
import type { Host } from "../host/host.ts";

/**
 * A fork or a reload starts the extension anew, with session entries that still refer to the old records. The folder
 * passes from one instance to the next through this variable, which lives as long as the process.
 */
let handedOver: UndoFolder | undefined;

const keepsEntries = (reason: string) => reason === "fork" || reason === "reload";

export function trackUndoFolder(host: Host) {
	const closing: (() => Promise<void>)[] = [];
	let inherited: UndoFolder | undefined;
	let isSaved = false;
	const folder = lazy(() => inherited ?? openUndoFolder(host.agentDir, isSaved));

	host.pi.on("session_start", ({ reason }, ctx) => {
		isSaved = ctx.sessionManager.getSessionFile() !== undefined;
		if (isSaved || !keepsEntries(reason)) return;
		inherited ??= handedOver;
		handedOver = undefined;
	});
	host.pi.on("session_shutdown", async ({ reason }) => {
		await Promise.allSettled(closing.map((listener) => listener()));
		const used = folder.peek() ?? inherited;
		if (!isSaved && keepsEntries(reason)) handedOver = used;
		else used?.release();
	});

	return {
		path: () => folder().path,
		beforeClose: (listener: () => Promise<void>) => void closing.push(listener),
	};
}
