/** A folder of saved bindings: a manifest, and one file for each larger value. Several processes may share it. */
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, utimes } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../common/errors.ts";
import { ifPresent, makePrivateDir, readText, withFileLock, writeAtomic } from "../common/files.ts";
import { isRecord } from "../common/values.ts";

export type Hook = "tool_result" | "startup";

export interface BindingRecord {
	/** `lost` only says that the binding existed, and why it could not be saved. */
	kind: "value" | "function" | "builtin" | "lost";
	/** The file with the serialized value, or the function's source. */
	blob?: string;
	reason?: string;
	/** For `builtin`: the module, and the export unless it is the whole module. */
	from?: [specifier: string, member?: string];
	/** Another binding that holds the same object. */
	alias?: string;
	/** The bytes hold `[value, instances]`, as `native/notebook/instances.ts` describes. Since format 2. */
	withInstances?: boolean;
	/** Classes that cannot be restored, whose instances inside the value come back as plain objects. */
	madePlain?: string[];
	/** In format 1, the class of the value. */
	className?: string;
	/** The function was made inside another, whose variables are not saved. */
	closure?: boolean;
	description?: string;
	usage?: string;
	pinned?: boolean;
	hook?: Hook;
}

export interface BindingToSave {
	entry: BindingRecord;
	bytes?(): Uint8Array | undefined;
}

/** `inline` holds a small value in base64, in place of its file. */
type StoredRecord = BindingRecord & { savedAt: number; inline?: string };
export type LoadedBinding = { entry: StoredRecord; bytes: Uint8Array | undefined };

const FORMAT = 2;
const MANIFEST = "manifest.json";
/** The manifest, its lock, and folders of damaged files. All lie inside, as a sandbox may allow no write beside it. */
const BOOKKEEPING = /^(manifest\.json(\.lock)?|damaged-\d+)$/;
const READ_ONLY_ERRORS = ["EROFS", "EPERM", "EACCES"];
/** Each file costs a flush to disk. */
const INLINE_BYTES = 1024;

const signature = (entry: BindingRecord | undefined) =>
	JSON.stringify({ ...entry, savedAt: undefined, inline: undefined });

/** When two sessions save different values under one name, the earlier value is kept under this one. */
export function conflictName(name: string, { blob = "" }: BindingRecord): string {
	return `${name}_conflict_${blob.slice(0, 4)}`;
}

export class BindingStore {
	readonly dir: string;
	readonly #manifest: string;
	/** For each binding that this process saves here: its signatures on disk and in memory at the last load or save. */
	readonly #tracked = new Map<string, { disk: string; memory: string }>();
	readonly #report: (note: string) => void;

	constructor(dir: string, report: (note: string) => void) {
		this.dir = dir;
		this.#manifest = join(dir, MANIFEST);
		this.#report = report;
	}

	get exists(): boolean {
		return existsSync(this.#manifest);
	}

	async load(): Promise<Map<string, LoadedBinding>> {
		if (!this.exists) return new Map();
		const withBytes = (entries: Map<string, StoredRecord>) =>
			new Map([...entries].map(([name, entry]) => [name, { entry, bytes: this.#bytesOf(entry) }]));
		return this.#locked(withBytes).catch((error) => {
			// A sandboxed kernel may read the profiles and its parent session, but cannot take their locks.
			const entries = READ_ONLY_ERRORS.includes(errorCode(error) ?? "") && this.#parse(readText(this.#manifest));
			if (!entries) throw error;
			return withBytes(entries);
		});
	}

	/**
	 * Starts to track a binding that was loaded as `disk`. `memory` can differ, as a value need not serialize the same
	 * twice.
	 */
	track(name: string, disk: BindingRecord, memory: BindingRecord | undefined): void {
		this.#tracked.set(name, { disk: signature(disk), memory: signature(memory) });
	}

	/** Stops tracking a binding, so that what is saved under its name stays as it is. */
	untrack(name: string): void {
		this.#tracked.delete(name);
	}

	/**
	 * Compares the tracked bindings with the disk, where another process may have changed them. Those that it deleted are
	 * written again by the next `sync`. Returns the names under which it saved another value.
	 */
	findOutsideChanges(): string[] {
		if (this.#tracked.size === 0) return [];
		const entries = this.#parse(readText(this.#manifest));
		const replaced: string[] = [];
		for (const [name, { disk }] of this.#tracked) {
			const entry = entries?.get(name);
			if (signature(entry) === disk) continue;
			if (entry && entry.kind !== "lost") replaced.push(name);
			else this.untrack(name);
		}
		return replaced;
	}

	/** Writes what this process changed, and nothing else. Where another has changed the same name, both values stay. */
	async sync(items: Map<string, BindingToSave>): Promise<void> {
		const changed = [...items].filter(([name, { entry }]) => this.#tracked.get(name)?.memory !== signature(entry));
		const gone = [...this.#tracked.keys()].filter((name) => !items.has(name));
		if (changed.length + gone.length === 0) return;
		await this.#locked((entries) => {
			const untouched = (name: string) => signature(entries.get(name)) === this.#tracked.get(name)?.disk;
			for (const name of gone) if (untouched(name)) entries.delete(name);
			for (const [name, item] of changed) {
				const theirs = entries.get(name);
				const ours = this.#tracked.get(name)?.disk;
				if (theirs?.blob && theirs.blob !== item.entry.blob && !ours?.includes(theirs.blob)) {
					entries.set(conflictName(name, theirs), { ...theirs, pinned: undefined, hook: undefined });
					this.#report(
						`Another session also changed ${name}. Its value is kept as ${conflictName(name, theirs)} from the next restart on.`,
					);
				}
				entries.set(name, this.#put(item));
			}
			this.#write(entries);
		});
		for (const name of gone) this.untrack(name);
		for (const [name, { entry }] of changed) this.track(name, entry, entry);
	}

	/** Makes `items` all that the store holds. */
	async replace(items: Iterable<[string, BindingToSave]>): Promise<void> {
		await this.#locked(() => this.#write(new Map([...items].map(([name, item]) => [name, this.#put(item)]))));
	}

	/** Deletes the values that have files, and keeps each name with the reason. */
	async dropFiles(reason: string): Promise<void> {
		const gone = (entry: StoredRecord): StoredRecord =>
			entry.blob && !entry.inline ? { kind: "lost", reason, savedAt: entry.savedAt } : entry;
		await this.#locked((entries) => this.#write(new Map([...entries].map(([name, entry]) => [name, gone(entry)]))));
	}

	/** Marks the store as in use, which keeps it from expiring. */
	touch(): void {
		utimes(this.#manifest, new Date(), new Date(), () => {});
	}

	#locked<T>(work: (entries: Map<string, StoredRecord>) => T): Promise<T> {
		return withFileLock(this.#manifest, () => work(this.#read()));
	}

	/** Undefined when the manifest is damaged. */
	#parse(text: string | undefined): Map<string, StoredRecord> | undefined {
		if (text === undefined) return new Map();
		let manifest: unknown;
		try {
			manifest = JSON.parse(text);
		} catch {
			return undefined;
		}
		if (isRecord(manifest) && Number(manifest.format) > FORMAT) {
			throw new Error(`${this.#manifest} was written by a newer pi-codex. Update pi-codex.`);
		}
		if (isRecord(manifest) && isRecord(manifest.entries) && Object.values(manifest.entries).every(isRecord)) {
			return new Map(Object.entries(manifest.entries as Record<string, StoredRecord>));
		}
		return undefined;
	}

	/** Moves damaged files aside, so the lock must be held. */
	#read(): Map<string, StoredRecord> {
		const entries = this.#parse(readText(this.#manifest));
		if (entries) return entries;
		const aside = makePrivateDir(join(this.dir, `damaged-${Date.now()}`));
		for (const file of [MANIFEST, ...this.#valueFiles()]) renameSync(join(this.dir, file), join(aside, file));
		this.#tracked.clear();
		this.#report(`Saved bindings were damaged and could not be restored. They were moved to ${aside}.`);
		return new Map();
	}

	#valueFiles(): string[] {
		return readdirSync(this.dir).filter((file) => !BOOKKEEPING.test(file));
	}

	#bytesOf({ blob, inline }: StoredRecord): Uint8Array | undefined {
		if (inline) return Buffer.from(inline, "base64");
		return blob ? ifPresent(() => readFileSync(join(this.dir, blob))) : undefined;
	}

	#put({ entry, bytes }: BindingToSave): StoredRecord {
		const path = entry.blob && join(this.dir, entry.blob);
		const data = path && !existsSync(path) && bytes?.();
		const inline = data && data.length <= INLINE_BYTES ? Buffer.from(data).toString("base64") : undefined;
		if (path && data && !inline) writeAtomic(path, data);
		return { ...entry, savedAt: Date.now(), inline };
	}

	#write(entries: Map<string, StoredRecord>): void {
		writeAtomic(this.#manifest, JSON.stringify({ format: FORMAT, entries: Object.fromEntries(entries) }));
		const used = new Set([...entries.values()].map(({ blob }) => blob));
		for (const file of this.#valueFiles()) if (!used.has(file)) rmSync(join(this.dir, file), { force: true });
	}
}
