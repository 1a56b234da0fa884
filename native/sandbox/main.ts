/**
 * The keeper of the Linux sandbox. It runs outside, in the mount namespace that the sandboxes start from.
 *
 * A mount protects a file, not its name: when the user's git replaces `.git/config`, the mount is gone. So the keeper
 * watches the protected paths and mounts them again. It also outlives a killed Pi for long enough to clean up.
 */
import { type FSWatcher, rmSync, watch } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import { inspect } from "../../src/sandbox/paths.ts";
import { SESSION_FOLDER } from "../../src/sandbox/policy.ts";
import { endSandboxes } from "../../src/sandbox/processes.ts";
import type { Keeper } from "../../src/sandbox/protocol.ts";
import { Protections } from "./protections.ts";

/** Placeholders wait for this timer, or for the next call, so that they do not get in the way of an `rm -r` outside. */
const FULL_CHECK_MS = 1000;

const watchers = new Map<string, { watcher: FSWatcher; inode: number | undefined }>();
let protections: Protections;
let temp: string;

/** A sandbox that cannot be kept safe is ended. Pi reports the cause, and starts another with the next call. */
function orExit(work: () => void): void {
	try {
		work();
		watchFolders();
	} catch (error) {
		console.error(errorMessage(error));
		process.exit(1);
	}
}

function changed(folder: string, name: string | null): void {
	if (name === null || protections.watched.has(join(folder, name))) orExit(() => protections.coverExisting());
	if (folder === temp && (name === null || SESSION_FOLDER.test(name))) orExit(() => protections.coverSessionFolders());
}

function watchFolders(): void {
	for (const folder of new Set([temp, ...Array.from(protections.watched, (path) => dirname(path))])) {
		const [earlier, inode] = [watchers.get(folder), inspect(folder)?.ino];
		if (earlier?.inode === inode) continue;
		earlier?.watcher.close();
		watchers.delete(folder);
		try {
			const watcher = watch(folder, (_event, name) => changed(folder, name)).on("error", () => watchers.delete(folder));
			watchers.set(folder, { watcher, inode });
		} catch (error) {
			if (errorCode(error) !== "ENOENT" && errorCode(error) !== "EACCES") throw error;
		}
	}
}

serve<Keeper>({
	start(policy, ownFolder, mountNamespace) {
		temp = policy.temp;
		protections = new Protections(policy, ownFolder);
		process.on("exit", () => {
			endSandboxes(mountNamespace);
			protections.remove();
			rmSync(ownFolder, { recursive: true, force: true });
		});
		protections.start();
		watchFolders();
		setInterval(() => orExit(() => protections.coverAll()), FULL_CHECK_MS);
	},
	refresh(paths) {
		protections.paths = paths ?? protections.paths;
		orExit(() => protections.coverAll());
	},
	end: () => process.exit(0),
});
