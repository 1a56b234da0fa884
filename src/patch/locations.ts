/** Where the journal and the undo data live. This part is small enough to run at every start. */
import { existsSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { statePath } from "../common/paths.ts";

/** In characters, which leaves room for a number within the 255 bytes of a name. */
const MAX_NAME_LENGTH = 80;

/** `pending` holds patches that are being written, `rescued` files of which there may be no other copy. */
export function journalDir(agentDir: string, part: "pending" | "rescued"): string {
	return statePath(agentDir, "patches", part);
}

/** Where the `index`th file that one patch or undo has rescued is kept. */
export function rescuedPath(agentDir: string, id: string, index: number, path: string): string {
	return join(journalDir(agentDir, "rescued"), id, `${index + 1}-${basename(path).slice(-MAX_NAME_LENGTH)}`);
}

export function listFolder(dir: string): string[] {
	return existsSync(dir) ? readdirSync(dir) : [];
}

/** The folder under which a session keeps its undo records and snapshots. */
export interface UndoFolder {
	path: string;
	/** Deletes the folder if it was made for a session that is not saved. */
	release(): void;
}

/**
 * Saved sessions share our state folder. A session that is not saved gets one that ends with it, or with the process.
 */
export function openUndoFolder(agentDir: string, sessionIsSaved: boolean): UndoFolder {
	if (sessionIsSaved) return { path: statePath(agentDir), release() {} };
	const path = statePath(agentDir, "unsaved", `${process.pid}-${crypto.randomUUID().slice(0, 8)}`);
	function release(): void {
		process.off("exit", release);
		removeFolder(path);
	}
	process.on("exit", release);
	return { path, release };
}

/** Deletes the undo folders of unsaved sessions whose process was killed before it could do so itself. */
export function removeAbandonedUndoFolders(agentDir: string): void {
	const parent = statePath(agentDir, "unsaved");
	for (const name of listFolder(parent)) if (!isRunning(Number.parseInt(name, 10))) removeFolder(join(parent, name));
}

export function removeFolder(path: string): void {
	rmSync(path, { recursive: true, force: true, maxRetries: 3 });
}
