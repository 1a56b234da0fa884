/** The disk as it would be after some changes, and the steps that would make it so. It writes nothing. */
import type { BigIntStats } from "node:fs";
import { dirname } from "node:path";
import { lazy } from "../common/values.ts";
import { changesNothing, type Rewrite, rewriteOf, rewritten } from "./rewrite.ts";
import { type Entry, type FileEntry, lstat, readEntry, type Step } from "./steps.ts";

/** A directory's time changes with our own steps inside it. */
const stamp = (stats: BigIntStats | undefined) => (stats?.isFile() ? `${stats.size} ${stats.mtimeNs}` : stats?.mode);

export class Draft {
	readonly steps: Step[] = [];
	readonly #entries = new Map<string, Entry | undefined>();
	/** The step that a further write to a path can join, so that a file is written and journalled once. */
	readonly #open = new Map<string, Step>();
	/** What each path was when it was read. */
	readonly #stats: Map<string, BigIntStats | undefined>;

	/** `stats` are those already taken, by path. */
	constructor(stats = new Map<string, BigIntStats | undefined>()) {
		this.#stats = stats;
	}

	read(path: string): Entry | undefined {
		if (!this.#entries.has(path)) {
			if (!this.#stats.has(path)) this.#stats.set(path, lstat(path));
			this.#entries.set(path, readEntry(path, this.#stats.get(path)));
		}
		return this.#entries.get(path);
	}

	/** Every path that has been read or changed, with what it holds now. */
	get entries(): ReadonlyMap<string, Entry | undefined> {
		return this.#entries;
	}

	write(path: string, file: FileEntry, rewrite: Rewrite): void {
		if (changesNothing(rewrite)) return;
		const bytes = lazy(() => rewritten(rewrite));
		const entry: FileEntry = {
			kind: "file",
			mode: file.mode,
			get bytes() {
				return bytes();
			},
		};
		const step = this.#open.get(path);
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

	rename(path: string, to: string, entry: FileEntry): void {
		this.#makeParent(to);
		this.#add({ op: "rename", path, to, entry });
		this.#open.delete(to);
		this.#entries.set(path, undefined).set(to, entry);
	}

	/** Throws if another program has written what a step is about to change. Call it for each step in turn. */
	readonly check = (step: Step): void => {
		for (const path of step.op === "rename" ? [step.path, step.to] : [step.path]) {
			const read = this.#stats.get(path);
			if (this.#stats.delete(path) && stamp(read) !== stamp(lstat(path)))
				throw new Error("Another program changed it just now. Read it again and retry.");
		}
	};

	#add(step: Step): void {
		this.steps.push(step);
		this.#open.set(step.path, step);
	}

	#makeParent(path: string): void {
		const parent = dirname(path);
		const entry = this.read(parent);
		if (!entry) this.create(parent, { kind: "directory" });
		else if (entry.kind !== "directory") throw new Error(`Not a directory: ${parent}`);
	}
}
