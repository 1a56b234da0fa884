/** A folder of saved bindings: a manifest, and one file for each larger value. Several processes may share it. */
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, utimes } from "node:fs";
import { join } from "node:path";
import { ifPresent, readText, withFileLock, writeAtomic } from "../common/files.ts";
import { isRecord } from "../common/values.ts";
import type { Hook } from "./protocol.ts";

export interface Entry {
	/** `lost` only says that the binding existed, and why it could not be saved. */
	kind: "value" | "function" | "builtin" | "lost";
	/** The file with the serialized value, or the function's source. */
	blob?: string;
	reason?: string;
	/** For `builtin`: the module, and the export unless it is the whole module. */
	from?: [specifier: string, member?: string];
	/** Another binding that holds the same object. */
	alias?: string;
	className?: string;
	/** The function was made inside another, whose variables are not saved. */
	closure?: boolean;
	description?: string;
	usage?: string;
	pinned?: boolean;
	hook?: Hook;
}

export interface Item {
	entry: Entry;
	bytes?(): Uint8Array | undefined;
}

/** `inline` holds a small value in base64, in place of its file. */
type Stored = Entry & { savedAt: number; inline?: string };
export type Loaded = { entry: Stored; bytes: Uint8Array | undefined };

const FORMAT = 1;
const MANIFEST = "manifest.json";
/** Each file costs a flush to disk. */
const INLINE_BYTES = 1024;

const signature = (entry: Entry | undefined) => JSON.stringify({ ...entry, savedAt: undefined, inline: undefined });

/** The name under which the losing side of a clash is kept. */
export function conflictName(name: string, { blob = "" }: Entry): string {
	return `${name}_conflict_${blob.slice(0, 4)}`;
}

export class Shelf {
	readonly dir: string;
	readonly #manifest: string;
	/** For each binding that this process answers for: how it looked on disk and in memory when they last agreed. */
	readonly #agreed = new Map<string, { disk: string; memory: string }>();
	readonly #tell: (note: string) => void;

	constructor(dir: string, tell: (note: string) => void) {
		this.dir = dir;
		this.#manifest = join(dir, MANIFEST);
		this.#tell = tell;
	}

	get exists(): boolean {
		return existsSync(this.#manifest);
	}

	async load(): Promise<Map<string, Loaded>> {
		if (!this.exists) return new Map();
		return this.#locked((entries) => {
			const read = ({ blob, inline }: Stored) => {
				if (inline) return Buffer.from(inline, "base64");
				return blob ? ifPresent(() => readFileSync(join(this.dir, blob))) : undefined;
			};
			return new Map([...entries].map(([name, entry]) => [name, { entry, bytes: read(entry) }]));
		});
	}

	/** Takes charge of a binding that was loaded as `disk`. Serializing it again need not give the same bytes. */
	adopt(name: string, disk: Entry, memory: Entry | undefined): void {
		this.#agreed.set(name, { disk: signature(disk), memory: signature(memory) });
	}

	/** Leaves what is saved under this name as it is. */
	disown(name: string): void {
		this.#agreed.delete(name);
	}

	/** Writes what this process changed, and nothing else. Where another has changed the same name, both values stay. */
	async sync(items: Map<string, Item>): Promise<void> {
		const changed = [...items].filter(([name, { entry }]) => this.#agreed.get(name)?.memory !== signature(entry));
		const gone = [...this.#agreed.keys()].filter((name) => !items.has(name));
		if (changed.length + gone.length === 0) return;
		await this.#locked((entries) => {
			const untouched = (name: string) => signature(entries.get(name)) === this.#agreed.get(name)?.disk;
			for (const name of gone) if (untouched(name)) entries.delete(name);
			for (const [name, item] of changed) {
				const theirs = entries.get(name);
				const ours = this.#agreed.get(name)?.disk;
				if (theirs?.blob && theirs.blob !== item.entry.blob && !ours?.includes(theirs.blob)) {
					entries.set(conflictName(name, theirs), { ...theirs, pinned: undefined, hook: undefined });
					this.#tell(
						`Another session also changed ${name}. Its value is kept as ${conflictName(name, theirs)} from the next restart on.`,
					);
				}
				entries.set(name, this.#put(item));
			}
			this.#write(entries);
		});
		for (const name of gone) this.disown(name);
		for (const [name, { entry }] of changed) this.adopt(name, entry, entry);
	}

	/** Makes `items` all that the shelf holds. */
	async replace(items: Iterable<[string, Item]>): Promise<void> {
		await this.#locked(() => this.#write(new Map([...items].map(([name, item]) => [name, this.#put(item)]))));
	}

	/** Deletes the values that have files, and keeps each name with the reason. */
	async forfeit(reason: string): Promise<void> {
		const gone = (entry: Stored): Stored =>
			entry.blob && !entry.inline ? { kind: "lost", reason, savedAt: entry.savedAt } : entry;
		await this.#locked((entries) => this.#write(new Map([...entries].map(([name, entry]) => [name, gone(entry)]))));
	}

	/** Marks the shelf as in use, which keeps it from expiring. */
	touch(): void {
		utimes(this.#manifest, new Date(), new Date(), () => {});
	}

	#locked<T>(work: (entries: Map<string, Stored>) => T): Promise<T> {
		return withFileLock(this.dir, () => work(this.#read()));
	}

	#read(): Map<string, Stored> {
		const text = readText(this.#manifest);
		if (text === undefined) return new Map();
		let manifest: unknown;
		try {
			manifest = JSON.parse(text);
		} catch {
			// Set aside below.
		}
		if (isRecord(manifest) && Number(manifest.format) > FORMAT) {
			throw new Error(`${this.#manifest} was written by a newer pi-codex. Update pi-codex.`);
		}
		if (isRecord(manifest) && isRecord(manifest.entries) && Object.values(manifest.entries).every(isRecord)) {
			return new Map(Object.entries(manifest.entries as Record<string, Stored>));
		}
		const aside = `${this.dir}.damaged-${Date.now()}`;
		renameSync(this.dir, aside);
		this.#agreed.clear();
		this.#tell(`Saved bindings were damaged and could not be restored. They were moved to ${aside}.`);
		return new Map();
	}

	#put({ entry, bytes }: Item): Stored {
		const path = entry.blob && join(this.dir, entry.blob);
		const data = path && !existsSync(path) && bytes?.();
		const inline = data && data.length <= INLINE_BYTES ? Buffer.from(data).toString("base64") : undefined;
		if (path && data && !inline) writeAtomic(path, data);
		return { ...entry, savedAt: Date.now(), inline };
	}

	#write(entries: Map<string, Stored>): void {
		writeAtomic(this.#manifest, JSON.stringify({ format: FORMAT, entries: Object.fromEntries(entries) }));
		const used = new Set([MANIFEST, ...[...entries.values()].map(({ blob }) => blob)]);
		for (const file of readdirSync(this.dir)) if (!used.has(file)) rmSync(join(this.dir, file), { force: true });
	}
}
