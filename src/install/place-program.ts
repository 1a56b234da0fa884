/** Puts scripts and programs on the disk, so that nobody ever starts a half-written one. */
import { chmodSync, constants, copyFileSync, linkSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isRunning } from "../common/environment.ts";
import { renameWithRetry, writeAtomic } from "../common/files.ts";

export function writeScript(path: string, text: string): void {
	// `writeAtomic` would make a missing folder private, which a bin folder is not.
	mkdirSync(dirname(path), { recursive: true });
	writeAtomic(path, text, 0o755);
}

/**
 * Puts a program at `to` in one step. With `share`, it is a hard link where the disk allows one. That is only safe for
 * a file that nobody writes over, as `cp` and `curl -o` do to a download.
 */
export function placeProgram(from: string, to: string, { share = false } = {}): void {
	mkdirSync(dirname(to), { recursive: true });
	// A copy that was killed midway leaves a large draft.
	for (const name of readdirSync(dirname(to))) {
		const [, program, pid] = /^(.+)\.(\d+)\.tmp$/.exec(name) ?? [];
		if (program === basename(to) && !isRunning(Number(pid))) rmSync(join(dirname(to), name), { force: true });
	}
	const draft = `${to}.${process.pid}.tmp`;
	try {
		if (!share || !tryLink(from, draft)) {
			copyFileSync(from, draft, constants.COPYFILE_FICLONE);
			chmodSync(draft, 0o755);
		}
		renameWithRetry(draft, to);
	} finally {
		rmSync(draft, { force: true });
	}
}

/** A link fails across disks, and to a file of another user. */
function tryLink(from: string, to: string): boolean {
	try {
		linkSync(from, to);
		return true;
	} catch {
		return false;
	}
}
