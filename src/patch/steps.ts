/**
 * The few things that a patch does to a disk, and how each is taken back. Files are rewritten in place and moved by
 * rename, so that their owner, mode, attributes and hard links stay. All calls are synchronous: nothing else in the
 * process sees half a patch.
 */
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { errorCode } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import type { Excerpt } from "./excerpt.ts";
import { pieces, type Rewrite, rewriteOf, rewritten } from "./rewrite.ts";

/** A new file without a mode gets the default one. */
export type FileEntry = { kind: "file"; bytes: Buffer; mode?: number };
export type Entry = FileEntry | { kind: "link"; target: string } | { kind: "directory" };

/** Paths are absolute and have no links among their directories. */
export type Step =
	| ({ op: "write"; path: string } & Excerpt)
	| { op: "create" | "remove"; path: string; entry: Entry }
	| { op: "rename"; path: string; to: string; entry: FileEntry };

const MAX_FILE_BYTES = 256 * 2 ** 20;

export function lstat(path: string): fs.BigIntStats | undefined {
	return ifPresent(() => fs.lstatSync(path, { bigint: true, throwIfNoEntry: false }));
}

export function readEntry(path: string, stats = lstat(path)): Entry | undefined {
	if (!stats) return undefined;
	if (stats.isFile()) {
		if (stats.size > MAX_FILE_BYTES)
			throw new Error(`it is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB. Use the shell for it.`);
		return { kind: "file", bytes: fs.readFileSync(path), mode: Number(stats.mode) & 0o7777 };
	}
	if (stats.isSymbolicLink()) return { kind: "link", target: fs.readlinkSync(path) };
	if (stats.isDirectory()) return { kind: "directory" };
	throw new Error("it is not a regular file");
}

export function sameEntry(a: Entry | undefined, b: Entry | undefined): boolean {
	if (a?.kind === "file" && b?.kind === "file") return a.bytes.equals(b.bytes);
	if (a?.kind === "link" && b?.kind === "link") return a.target === b.target;
	return a?.kind === b?.kind;
}

/** Writes only the bytes that are new or have moved, front to back, and cuts the file last. */
function overwrite(path: string, rewrite: Rewrite): void {
	const fd = fs.openSync(path, "r+");
	let position = 0;
	try {
		for (const { bytes, from } of pieces(rewrite)) {
			for (let at = 0; from !== position && at < bytes.length; )
				at += fs.writeSync(fd, bytes, at, bytes.length - at, position + at);
			position += bytes.length;
		}
		if (position < rewrite.before.length) fs.ftruncateSync(fd, position);
	} finally {
		fs.closeSync(fd);
	}
}

/** Whether `current` is one of two versions, or what writes of one over the other leave when they are cut short. */
function isBetween(current: Buffer, a: Buffer, b: Buffer): boolean {
	if (current.equals(a) || current.equals(b)) return true;
	return (
		current.length >= Math.min(a.length, b.length) && current.every((byte, at) => byte === a[at] || byte === b[at])
	);
}

function create(path: string, entry: Entry): void {
	if (entry.kind === "directory") fs.mkdirSync(path);
	else if (entry.kind === "link") fs.symlinkSync(entry.target, path);
	else {
		fs.writeFileSync(path, entry.bytes, { flag: "wx", mode: entry.mode });
		if (entry.mode !== undefined) fs.chmodSync(path, entry.mode);
	}
}

/** Removes an entry that we created, also in part, unless someone has changed it. */
function uncreate(path: string, entry: Entry): void {
	const current = readEntry(path);
	if (current?.kind === "directory") {
		if (entry.kind === "directory" && fs.readdirSync(path).length === 0) fs.rmdirSync(path);
	} else if (current?.kind === "file" && entry.kind === "file") {
		if (isBetween(current.bytes, Buffer.alloc(0), entry.bytes)) fs.unlinkSync(path);
	} else if (sameEntry(current, entry)) fs.unlinkSync(path);
}

function rename(from: string, to: string, entry: FileEntry): void {
	try {
		fs.renameSync(from, to);
	} catch (error) {
		if (errorCode(error) !== "EXDEV") throw error;
		create(to, entry);
		fs.unlinkSync(from);
	}
}

/** Where a removed file waits until the last step has succeeded, so that a failure can bring back the very same file. */
function asidePath(path: string, id: string, index: number): string {
	return join(dirname(path), `.pi-codex-${id}-${index}`);
}

/** Runs the steps, and tells `starting` of each before it runs. */
export function perform(steps: Step[], id: string, starting: (step: Step) => void): void {
	const aside: string[] = [];
	const discard = () => {
		for (const path of aside.splice(0)) fs.unlinkSync(path);
	};
	for (const [index, step] of steps.entries()) {
		starting(step);
		if (step.op === "write") overwrite(step.path, step);
		else if (step.op === "create") create(step.path, step.entry);
		else if (step.op === "rename") rename(step.path, step.to, step.entry);
		else if (step.entry.kind === "directory") {
			discard();
			fs.rmdirSync(step.path);
		} else {
			const path = asidePath(step.path, id, index);
			fs.renameSync(step.path, path);
			aside.push(path);
		}
	}
	discard();
}

function takeBack(step: Step, aside: string): void {
	const { path } = step;
	if (step.op === "create") uncreate(path, step.entry);
	else if (step.op === "write") {
		const current = readEntry(path);
		if (current?.kind !== "file" || current.bytes.equals(step.before)) return;
		if (isBetween(current.bytes, step.before, rewritten(step))) overwrite(path, rewriteOf(current.bytes, step.before));
	} else if (step.op === "rename") {
		if (lstat(path)) uncreate(step.to, step.entry);
		else if (!lstat(step.to)) create(path, step.entry);
		else if (sameEntry(readEntry(step.to), step.entry)) rename(step.to, path, step.entry);
	} else if (lstat(path)) fs.rmSync(aside, { force: true });
	else if (lstat(aside)) fs.renameSync(aside, path);
	else create(path, step.entry);
}

/** What each path held before the first step. */
export function originals(steps: Step[]): Map<string, Entry | undefined> {
	const found = new Map<string, Entry | undefined>();
	for (const step of steps.toReversed()) {
		if (step.op === "rename") found.set(step.to, undefined);
		if (step.op === "write") found.set(step.path, { kind: "file", bytes: step.before });
		else found.set(step.path, step.op === "create" ? undefined : step.entry);
	}
	return found;
}

/** Takes back steps that ran wholly, partly or not at all. Returns the paths that are not as they were, with what they held. */
export function revert(steps: Step[], id: string): [path: string, original: Entry | undefined][] {
	const attempt = <T>(operation: () => T) => {
		try {
			return operation();
		} catch {
			return undefined;
		}
	};
	// A failure shows in the comparison below, and must not stop the other files from coming back.
	for (const [index, step] of [...steps.entries()].reverse())
		attempt(() => takeBack(step, asidePath(step.path, id, index)));
	return [...originals(steps)].filter(([path, original]) => !attempt(() => sameEntry(readEntry(path), original)));
}
