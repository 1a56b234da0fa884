/** The disk as it would be after some changes, and the steps that would make it so. It writes nothing. */
import { type BigIntStats, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Entry, type FileEntry, lazyFile, lstat, readEntry, sameEntry } from "./disk.ts";
import { changesNothing, type Rewrite, rewriteOf, rewritten } from "./rewrite.ts";
import { pathsOf, type Step } from "./steps.ts";

/** Changes when another program writes or replaces a file. A folder's time is left out, as our own steps change it. */
const fingerprint = (stats: BigIntStats | undefined) =>
	stats?.isFile() ? `${stats.size} ${stats.mtimeNs}` : stats?.mode;

const LARGEST_COPY_FOR_RENAME = 10 * 2 ** 20;

export class Draft {
	readonly #steps: Step[] = [];
	readonly #entries = new Map<string, Entry | undefined>();
	/** What the disk held at each path that has been read. */
	readonly #originals = new Map<string, Entry | undefined>();
	/** The latest step for each path. A further write joins it, so that a file is written and journalled once. */
	readonly #latestSteps = new Map<string, Step>();
	/** The paths that steps have created, by their folder. */
	readonly #newChildren = new Map<string, string[]>();
	/** The metadata of each path when it was read. */
	readonly #stats: Map<string, BigIntStats | undefined>;
	/** The files with several hard links that an earlier step has written, by inode. */
	readonly #writtenInodes = new Set<bigint>();
	/** The folders that have been moved away, and so no longer have the entries that the disk shows. */
	readonly #movedFolders = new Set<string>();
	readonly #largeFiles = new WeakSet<Entry>();
	readonly #beforeRead: ((path: string) => void) | undefined;

	/** `stats` are those already taken, by path. `beforeRead` may throw to keep a file from being opened. */
	constructor(stats = new Map<string, BigIntStats | undefined>(), beforeRead?: (path: string) => void) {
		this.#stats = stats;
		this.#beforeRead = beforeRead;
	}

	/** Links are never followed: nothing lies below a path that is a link. */
	read(path: string): Entry | undefined {
		if (this.#entries.has(path)) return this.#entries.get(path);
		const parent = dirname(path);
		const parentIsOnDisk =
			parent === path || (this.read(parent)?.kind === "directory" && this.#hasEntriesOnDisk(parent));
		let entry: Entry | undefined;
		if (parentIsOnDisk) {
			if (!this.#stats.has(path)) this.#stats.set(path, lstat(path));
			const stats = this.#stats.get(path);
			if (stats?.isFile()) this.#beforeRead?.(path);
			entry = stats && readEntry(path, stats);
			if (entry && Number(stats?.size) > LARGEST_COPY_FOR_RENAME) this.#largeFiles.add(entry);
		}
		this.#entries.set(path, entry);
		this.#originals.set(path, entry);
		return entry;
	}

	/** Takes `entry` for what is at the path, in place of what the disk holds. */
	assume(path: string, entry: Entry | undefined): void {
		this.#entries.set(path, entry);
	}

	/** What the disk holds at a path that has been read. */
	original(path: string): Entry | undefined {
		return this.#originals.get(path);
	}

	/** Whether a path that has been read ends up with other content than the disk has. */
	differs(path: string): boolean {
		return !sameEntry(this.original(path), this.read(path));
	}

	isEmptyFolder(path: string): boolean {
		const onDisk = this.#hasEntriesOnDisk(path) ? readdirSync(path).map((name) => join(path, name)) : [];
		const children = [...onDisk, ...(this.#newChildren.get(path) ?? [])];
		return children.every((child) => this.#entries.has(child) && !this.#entries.get(child));
	}

	/** A rename keeps its copy of a small file if other steps use its names, which a rollback could then mix up. */
	get steps(): Step[] {
		const uses = new Map<string, number>();
		for (const step of this.#steps)
			if (step.op !== "write") for (const path of pathsOf(step)) uses.set(path, (uses.get(path) ?? 0) + 1);
		const needsNoCopy = (step: Step, file: Entry) =>
			this.#largeFiles.has(file) || pathsOf(step).every((path) => uses.get(path) === 1);
		return this.#steps.map((step) =>
			step.op === "rename" && step.entry?.kind === "file" && needsNoCopy(step, step.entry)
				? { op: "rename", path: step.path, to: step.to }
				: step,
		);
	}

	write(path: string, file: FileEntry, rewrite: Rewrite): void {
		if (changesNothing(rewrite)) return;
		const entry = lazyFile(() => rewritten(rewrite), file.mode);
		const step = this.#latestSteps.get(path);
		if (step?.op === "write") Object.assign(step, rewriteOf(step.before, entry.bytes));
		else if (step?.op === "create") step.entry = entry;
		else this.#add({ op: "write", path, ...rewrite });
		this.#entries.set(path, entry);
	}

	create(path: string, entry: Entry): void {
		this.#makeParent(path);
		this.#add({ op: "create", path, entry });
		this.#entries.set(path, entry);
	}

	remove(path: string, entry: Entry): void {
		this.#add({ op: "remove", path, entry });
		this.#entries.set(path, undefined);
	}

	/** What lies in a folder cannot be read at its new place. */
	rename(path: string, to: string, entry: Entry): void {
		this.#makeParent(to);
		if (entry.kind === "directory") this.#movedFolders.add(path);
		this.#add({ op: "rename", path, to, entry });
		this.#entries.set(path, undefined).set(to, entry);
	}

	/** Renames to another spelling of the same name. The disk would answer to both, so it is not asked about `to`. */
	respell(path: string, to: string, entry: Entry): void {
		this.#add({ op: "respell", path, to });
		this.#stats.delete(to);
		this.#entries.set(path, undefined).set(to, entry);
	}

	changeMode(path: string, entry: Exclude<Entry, { kind: "link" }>, oldMode: number, newMode: number): void {
		this.#add({ op: "chmod", path, oldMode, newMode });
		this.#entries.set(path, entry.kind === "file" ? lazyFile(() => entry.bytes, newMode) : { ...entry, mode: newMode });
	}

	/** Throws if another program has written what a step is about to change. Call it for each step in turn. */
	readonly check = (step: Step): void => {
		for (const path of pathsOf(step)) {
			const stats = this.#stats.get(path);
			if (!this.#stats.delete(path) || (stats && this.#writtenInodes.has(stats.ino))) continue;
			if (fingerprint(stats) !== fingerprint(lstat(path)))
				throw new Error("Another program changed it just now. Read it again and retry.");
			if (step.op === "write" && stats && stats.nlink > 1) this.#writtenInodes.add(stats.ino);
		}
	};

	#hasEntriesOnDisk(folder: string): boolean {
		return this.original(folder)?.kind === "directory" && !this.#movedFolders.has(folder);
	}

	#add(step: Step): void {
		this.#steps.push(step);
		for (const path of pathsOf(step)) this.#latestSteps.set(path, step);
	}

	#makeParent(path: string): void {
		const parent = dirname(path);
		const entry = this.read(parent);
		if (entry && entry.kind !== "directory") throw new Error(`Not a directory: ${parent}`);
		if (!entry && parent === path) throw new Error(`No such drive: ${parent}`);
		if (!entry) this.create(parent, { kind: "directory" });
		if (!this.#newChildren.has(parent)) this.#newChildren.set(parent, []);
		this.#newChildren.get(parent)?.push(path);
	}
}
