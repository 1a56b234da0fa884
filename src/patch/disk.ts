/**
 * Reads and changes single directory entries. Every path is absolute and was free of links among its folders when it
 * was planned. Each operation makes sure that it still is, so that a program which swaps a folder for a link cannot
 * lead a patch to a file that was never checked.
 */
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import { errorCode } from "../common/errors.ts";
import { ifPresent, renameWithRetry, retryWhileFileLocked } from "../common/files.ts";
import { lazy } from "../common/values.ts";
import { pieces, type Rewrite } from "./rewrite.ts";

/** A new file or folder without a mode gets the default one. */
export type FileEntry = { kind: "file"; bytes: Buffer; mode?: number };
export type Entry = FileEntry | { kind: "link"; target: string } | { kind: "directory"; mode?: number };

export const OWNER_MAY_WRITE = 0o200;
const MAX_FILE_BYTES = 256 * 2 ** 20;
const { O_RDONLY, O_RDWR, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants;
/** Linux's flag for a descriptor that only holds a place, and so needs no right to read it. */
const O_PATH = 0o10000000;
/** Only Linux can say where an open descriptor leads. Elsewhere the path is resolved again just before its use. */
const hasDescriptorPaths = process.platform === "linux" && fs.existsSync("/proc/self/fd");

/** The form in which file systems that ignore letter case and Unicode composition compare names. */
export function foldName(path: string): string {
	return path.normalize("NFC").toLowerCase();
}

function requireSamePath(found: string, planned: string): void {
	if (found !== planned && foldName(found) !== foldName(planned))
		throw new Error(`${planned} was moved or replaced by a link just now. Read it again and retry.`);
}

/**
 * Runs `operation` on a name for `path` that stays in the planned folder, whatever happens to the folder's own path.
 */
function inPlannedFolder<T>(path: string, operation: (pinned: string) => T): T {
	const folder = dirname(path);
	if (!hasDescriptorPaths) {
		requireSamePath(fs.realpathSync.native(folder), folder);
		return operation(path);
	}
	const fd = fs.openSync(folder, O_PATH);
	const pinnedFolder = `/proc/self/fd/${fd}`;
	try {
		requireSamePath(fs.readlinkSync(pinnedFolder), folder);
		return operation(`${pinnedFolder}/${basename(path)}`);
	} catch (error) {
		if (error instanceof Error) error.message = error.message.replaceAll(`${pinnedFolder}/`, () => `${folder}/`);
		throw error;
	} finally {
		fs.closeSync(fd);
	}
}

function withOpenFile<T>(path: string, flags: number, use: (fd: number) => T): T {
	// Without O_NONBLOCK, a pipe that has taken the file's place would block the whole process.
	const fd = retryWhileFileLocked(() => fs.openSync(path, flags | O_NOFOLLOW | O_NONBLOCK));
	try {
		requireSamePath(hasDescriptorPaths ? fs.readlinkSync(`/proc/self/fd/${fd}`) : fs.realpathSync.native(path), path);
		return use(fd);
	} finally {
		fs.closeSync(fd);
	}
}

export function lstat(path: string): fs.BigIntStats | undefined {
	return ifPresent(() => fs.lstatSync(path, { bigint: true, throwIfNoEntry: false }));
}

export function permissionsOf(stats: { mode: number | bigint }): number {
	return Number(stats.mode) & 0o7777;
}

/** A file whose bytes are produced when they are first needed. */
export function lazyFile(produce: () => Buffer, mode: number | undefined): FileEntry {
	const bytes = lazy(produce);
	return {
		kind: "file",
		mode,
		get bytes() {
			return bytes();
		},
	};
}

/** A file's bytes are read on first use, so that moving a file does not read it. */
export function readEntry(path: string, stats = lstat(path)): Entry | undefined {
	if (!stats) return undefined;
	if (stats.isSymbolicLink()) return { kind: "link", target: fs.readlinkSync(path) };
	if (stats.isDirectory()) return { kind: "directory", mode: permissionsOf(stats) };
	if (!stats.isFile()) throw new Error("it is not a regular file");
	return lazyFile(() => {
		if (stats.size > MAX_FILE_BYTES)
			throw new Error(`it is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB. Use the shell for it.`);
		return withOpenFile(path, O_RDONLY, (fd) => fs.readFileSync(fd));
	}, permissionsOf(stats));
}

/** Compares kind and content, but not the mode. */
export function sameEntry(a: Entry | undefined, b: Entry | undefined): boolean {
	if (a?.kind === "file" && b?.kind === "file") return a === b || a.bytes.equals(b.bytes);
	if (a?.kind === "link" && b?.kind === "link") return a.target === b.target;
	return a?.kind === b?.kind;
}

export function contentId(bytes: Buffer): string {
	return createHash("sha256").update(bytes).digest("base64");
}

/** Writes only the bytes that are new or have moved, front to back, and cuts the file last. */
export function overwrite(path: string, rewrite: Rewrite): void {
	withOpenFile(path, O_RDWR, (fd) => {
		let position = 0;
		for (const { bytes, from } of pieces(rewrite)) {
			for (let at = 0; from !== position && at < bytes.length; )
				at += fs.writeSync(fd, bytes, at, bytes.length - at, position + at);
			position += bytes.length;
		}
		if (position < rewrite.before.length) fs.ftruncateSync(fd, position);
	});
}

export function changeMode(path: string, mode: number): void {
	if (hasDescriptorPaths) withOpenFile(path, O_PATH, (fd) => fs.chmodSync(`/proc/self/fd/${fd}`, mode));
	else inPlannedFolder(path, (pinned) => fs.chmodSync(pinned, mode));
}

/** Fails if something is already there. */
export function create(path: string, entry: Entry): void {
	inPlannedFolder(path, (pinned) => {
		if (entry.kind === "directory") fs.mkdirSync(pinned);
		else if (entry.kind === "link") fs.symlinkSync(entry.target, pinned);
		else fs.writeFileSync(pinned, entry.bytes, { flag: "wx", mode: entry.mode });
	});
	// The mode given at creation is cut down by the umask.
	if (entry.kind !== "link" && entry.mode !== undefined) changeMode(path, entry.mode);
}

export function unlink(path: string): void {
	inPlannedFolder(path, (pinned) => retryWhileFileLocked(() => fs.unlinkSync(pinned)));
}

export function removeEmptyFolder(path: string): void {
	inPlannedFolder(path, (pinned) => retryWhileFileLocked(() => fs.rmdirSync(pinned)));
}

/** Renames an entry. A file that goes to another device is copied and then deleted. */
export function move(from: string, to: string): void {
	try {
		inPlannedFolder(from, (source) => inPlannedFolder(to, (destination) => renameWithRetry(source, destination)));
	} catch (error) {
		const entry = errorCode(error) === "EXDEV" && readEntry(from);
		if (!entry) throw error;
		create(to, entry);
		unlink(from);
	}
}
