import {
	accessSync,
	constants,
	mkdirSync,
	readFileSync,
	readlinkSync,
	realpathSync,
	renameSync,
	rmSync,
	statSync,
	writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { errorCode } from "./errors.ts";

/** The result of a file operation, or undefined when its path does not exist. */
export function ifPresent<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch (error) {
		if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
		throw error;
	}
}

/** A UTF-8 file's text without its BOM, or undefined when the file does not exist. */
export function readText(path: string): string | undefined {
	return ifPresent(() => new TextDecoder().decode(readFileSync(path)));
}

const MAX_SMALL_FILE_BYTES = 1_000_000;

/** `readText` for a file that a stranger may have supplied. A link to a device or a huge file is refused unread. */
export function readSmallText(path: string): string | undefined {
	const stats = ifPresent(() => statSync(path));
	if (stats && !stats.isFile()) throw new Error("not a regular file");
	if (stats && stats.size > MAX_SMALL_FILE_BYTES) throw new Error("larger than the limit of 1 MB");
	return readText(path);
}

export function makePrivateDir(path: string): string {
	mkdirSync(path, { recursive: true, mode: 0o700 });
	return path;
}

const BUSY_CODES = ["EPERM", "EACCES", "EBUSY"];
const BUSY_PAUSES_MS = [5, 10, 20, 40, 80, 160, 320, 640];

/**
 * Runs a file operation, and on Windows repeats it for about a second while it is refused. There a virus scanner, an
 * indexer or an editor that has a file open for a moment makes a rename fail as if permission were lacking.
 */
export function retryWhileFileLocked<T>(operation: () => T, platform = process.platform): T {
	for (const pause of platform === "win32" ? BUSY_PAUSES_MS : []) {
		try {
			return operation();
		} catch (error) {
			if (!BUSY_CODES.includes(errorCode(error) ?? "")) throw error;
			Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pause);
		}
	}
	return operation();
}

/** Use this in place of `renameSync`, which fails on Windows while another program has either file open. */
export function renameWithRetry(from: string, to: string): void {
	retryWhileFileLocked(() => renameSync(from, to));
}

/** The file that a write to `path` reaches, also through a link whose target does not exist yet. */
export function writeTarget(path: string): string {
	return (
		ifPresent(() => realpathSync(path)) ??
		ifPresent(() => writeTarget(resolve(dirname(path), readlinkSync(path)))) ??
		path
	);
}

/** Replaces a file in one step, so that readers and crashes see the old bytes or the new ones. Follows symlinks. */
export function writeAtomic(path: string, data: string | Uint8Array, mode = 0o600): void {
	const target = writeTarget(path);
	makePrivateDir(dirname(target));
	const draft = `${target}.${process.pid}.tmp`;
	try {
		writeFileSync(draft, data, { mode, flush: true });
		renameWithRetry(draft, target);
	} catch (error) {
		rmSync(draft, { force: true });
		throw error;
	}
}

/** Runs `work` while holding `<path>.lock` against other processes. A dead holder's lock expires after 10 seconds. */
export async function withFileLock<T>(path: string, work: () => T | Promise<T>): Promise<T> {
	const { default: lockfile } = await import("proper-lockfile");
	const target = writeTarget(path);
	makePrivateDir(dirname(target));
	// The library would retry this failure too, for its whole 40 seconds.
	accessSync(dirname(target), constants.W_OK);
	const release = await lockfile.lock(target, {
		realpath: false,
		stale: 10_000,
		retries: { retries: 400, minTimeout: 5, maxTimeout: 100, randomize: true },
		// The default throws from a timer, which would end the whole process.
		onCompromised: () => {},
	});
	try {
		return await work();
	} finally {
		await release().catch(() => {});
	}
}
