/**
 * The keeper of the Linux sandbox. It runs outside, in the mount namespace that the sandboxes start from.
 *
 * A mount protects a file, not its name: when the user's git replaces `.git/config`, the mount is gone. So the keeper
 * watches the protected paths and mounts them again. It also outlives a killed Pi for long enough to clean up.
 *
 * - protections.ts: decides which mounts are needed
 * - placeholders.ts: creates and removes what takes the place of a missing path
 * - sockets.ts: finds the machine's socket files
 * - system.ts: the Linux calls for mounts and locks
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

/** A deleted placeholder comes back only with this check or Pi's next call. At once, it would break the user's `rm -r`. */
const FULL_CHECK_MS = 1000;

const watchers = new Map<string, { watcher: FSWatcher; inode: number | undefined }>();
let protections: Protections;
let temp: string;

/** A sandbox that cannot be kept safe is ended. Pi reports the cause, and starts another with the next call. */
function protectOrExit(work: () => void): void {
	try {
		work();
		watchFolders();
	} catch (error) {
		console.error(errorMessage(error));
		process.exit(1);
	}
}

function onFolderChange(folder: string, name: string | null): void {
	if (name === null || protections.watched.has(join(folder, name))) protectOrExit(() => protections.protectExisting());
	if (folder === temp && (name === null || SESSION_FOLDER.test(name)))
		protectOrExit(() => protections.protectOtherSessions());
}

function watchFolders(): void {
	for (const folder of new Set([temp, ...Array.from(protections.watched, (path) => dirname(path))])) {
		const [earlier, inode] = [watchers.get(folder), inspect(folder)?.ino];
		if (earlier?.inode === inode) continue;
		earlier?.watcher.close();
		watchers.delete(folder);
		try {
			const watcher = watch(folder, (_event, name) => onFolderChange(folder, name)).on("error", () =>
				watchers.delete(folder),
			);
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
		setInterval(() => protectOrExit(() => protections.protectAll()), FULL_CHECK_MS);
	},
	refresh(paths) {
		protections.paths = paths ?? protections.paths;
		protectOrExit(() => protections.protectAll());
	},
	end: () => process.exit(0),
});
