/**
 * Empty folders, small files and links that take the place of missing protected paths while a sandbox runs.
 *
 * Several Pis may share one. A placeholder is known by its modification time, the start of 1970, which anything that
 * writes to it changes; a link is known by its target. Each keeper holds a shared lock on it, and the last one to end
 * removes it. One that a crash left behind is taken over and removed in the same way.
 */
import {
	closeSync,
	constants,
	fstatSync,
	futimesSync,
	mkdirSync,
	openSync,
	rmdirSync,
	type Stats,
	symlinkSync,
	unlinkSync,
	writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "../../src/common/errors.ts";
import { readText } from "../../src/common/files.ts";
import { inspect, linkTarget } from "../../src/sandbox/paths.ts";
import type { Placeholder } from "../../src/sandbox/protocol.ts";
import { tryLock } from "./system.ts";

/** No placeholder is needed if another Pi was faster, the parent has gone, or no command could create the path either. */
const HARMLESS_ERRORS = ["EEXIST", "ENOENT", "ENOTDIR", "EROFS", "EACCES", "EPERM"];

/** Git keeps a folder that holds an ignored file, and still shows any file that the user adds beside it. */
const IGNORE_ITSELF = "# Here only while pi-codex's sandbox runs.\n/.gitignore\n";
/** Named through the folder's descriptor, in case a link has taken the folder's place. */
const ignoreFileIn = (folderFd: number) => `/proc/self/fd/${folderFd}/.gitignore`;

/** Nothing can be created in /proc. `git init` prints this name when it fails, so the name gives the remedy. */
const NOWHERE = "/proc/placeholder of the pi-codex sandbox; remove the link to use its name";

const isSameFile = (a: Stats | undefined, b: Stats) => a?.dev === b.dev && a.ino === b.ino;

function openWithSharedLock(path: string): number {
	const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
	tryLock(fd, "shared");
	return fd;
}

export class Placeholders {
	/** Open descriptors by path, which carry the locks. */
	readonly #held = new Map<string, number>();
	readonly #heldLinks = new Map<string, number>();

	create(path: string, content: Placeholder): void {
		try {
			if (content === "broken-link") {
				symlinkSync(NOWHERE, path);
				this.shareLink(path);
				return;
			}
			if (typeof content === "string") mkdirSync(path);
			else writeFileSync(path, content.text, { flag: "wx" });
			const fd = this.#hold(path);
			if (content === "ignored-folder") writeFileSync(ignoreFileIn(fd), IGNORE_ITSELF, { flag: "wx" });
			futimesSync(fd, 0, 0);
		} catch (error) {
			if (!HARMLESS_ERRORS.includes(errorCode(error) ?? "")) throw error;
		}
	}

	/** Joins in holding what is at `path`, if it is a placeholder that another keeper made. */
	share(path: string, stats: Stats, content: Placeholder): void {
		// Some tools give every file that time, so a file must also have the placeholder's size.
		const fits =
			stats.isDirectory() || (typeof content !== "string" && stats.isFile() && stats.size === content.text.length);
		const isOwn = stats.uid === process.getuid?.();
		const held = this.#held.get(path);
		if (fits && isOwn && stats.mtimeMs === 0 && (held === undefined || !isSameFile(stats, fstatSync(held))))
			this.#hold(path);
	}

	/** Joins in holding the link at `path`, if it is a placeholder. A link takes no lock, so its folder carries that. */
	shareLink(path: string): void {
		if (this.#heldLinks.has(path) || linkTarget(path) !== NOWHERE) return;
		this.#heldLinks.set(path, openWithSharedLock(dirname(path)));
	}

	/** Removes the placeholders that no other keeper holds and that nobody has put to use. */
	release(): void {
		for (const [path, folder] of this.#heldLinks) {
			if (tryLock(folder, "exclusive") && linkTarget(path) === NOWHERE) unlinkSync(path);
			closeSync(folder);
		}
		for (const [path, fd] of [...this.#held].reverse()) {
			const stats = fstatSync(fd);
			try {
				if (!tryLock(fd, "exclusive") || !isSameFile(inspect(path), stats)) continue;
				if (!stats.isDirectory()) {
					if (stats.mtimeMs === 0) unlinkSync(path);
					continue;
				}
				const ignoreFile = ignoreFileIn(fd);
				if (inspect(ignoreFile)?.isFile() && readText(ignoreFile) === IGNORE_ITSELF) unlinkSync(ignoreFile);
				rmdirSync(path);
			} catch {
				// The user has put files into the folder, which makes it theirs.
			} finally {
				closeSync(fd);
			}
		}
	}

	#hold(path: string): number {
		const fd = openWithSharedLock(path);
		const earlier = this.#held.get(path);
		if (earlier !== undefined) closeSync(earlier);
		this.#held.set(path, fd);
		return fd;
	}
}
