/** Checkpoints the bindings to the project and the session, and restores them from there and from profiles. */
import { join } from "node:path";
import { errorMessage } from "../../src/common/errors.ts";
import { plural } from "../../src/common/text.ts";
import { clamp } from "../../src/common/values.ts";
import { type Depth, type KernelOptions, listed } from "../../src/notebook/protocol.ts";
import { conflictName, type Loaded, Shelf } from "../../src/notebook/shelf.ts";
import type { Bindings } from "./bindings.ts";
import { Capturer } from "./capture.ts";
import type { Captured, Values } from "./values.ts";

const TOUCH_MS = 3_600_000;

export function skippedIn(items: Map<string, Captured>): string[] {
	return [...items].flatMap(([name, { entry }]) => (entry.kind === "lost" ? `${name} (${entry.reason})` : []));
}

export class State {
	readonly options: KernelOptions;
	readonly maxBytes: number;
	readonly capturer: Capturer;
	readonly #bindings: Bindings;
	readonly #values: Values;
	readonly #tell: (note: string) => void;
	readonly #session: Shelf;
	readonly #project: Shelf | undefined;
	#saving: Promise<unknown> = Promise.resolve();

	constructor(options: KernelOptions, bindings: Bindings, values: Values, tell: (note: string) => void) {
		this.options = options;
		this.maxBytes = clamp(options.maxHeapMiB / 8, 8, 256) * 2 ** 20;
		this.capturer = new Capturer(bindings, values, this.maxBytes);
		this.#bindings = bindings;
		this.#values = values;
		this.#tell = tell;
		this.#session = new Shelf(options.places.session, tell);
		this.#project = options.places.project ? new Shelf(options.places.project, tell) : undefined;
	}

	inProject(name: string): boolean {
		return this.#project !== undefined && !this.#bindings.declared.has(name);
	}

	async restore(): Promise<void> {
		const { reset, profile, places } = this.options;
		this.#session.touch();
		setInterval(() => this.#session.touch(), TOUCH_MS).unref();
		if (reset) await this.#session.replace([]);
		else if (places.parentSession && !this.#session.exists) await this.#inherit(places.parentSession);
		const project = (await this.#project?.load()) ?? new Map<string, Loaded>();
		const saved = await this.#session.load();
		const session = new Map(saved);
		for (const [name, own] of saved) {
			const shared = project.get(name);
			if (!shared) continue;
			if (own.entry.kind !== "lost" && own.entry.savedAt >= shared.entry.savedAt) project.delete(name);
			else this.#giveWay(session, name, own, shared);
		}
		for (const name of session.keys()) this.#bindings.declared.add(name);
		const restored = await this.#bind(new Map([...project, ...session]));
		for (const [name, { entry }] of [...project, ...session]) {
			if (!restored.has(name)) this.#bindings.declared.delete(name);
			else if (entry.pinned) this.#bindings.pins.set(name, project.has(name) ? entry.hook : undefined);
		}

		const now = this.capture("full");
		for (const [name, { entry }] of project)
			if (restored.has(name)) this.#project?.adopt(name, entry, now.get(name)?.entry);
		for (const [name, { entry }] of saved) {
			// A value that this version could not read stays on disk.
			if (restored.has(name) || entry.kind === "lost") this.#session.adopt(name, entry, now.get(name)?.entry);
		}
		if (profile) await this.#loadConfigured(profile);
	}

	/** What a checkpoint would hold now. The project's and pinned bindings come first, in case not all fit. */
	capture(depth: Depth): Map<string, Captured> {
		const { pins } = this.#bindings;
		const rank = (name: string) => (pins.has(name) ? 0 : this.inProject(name) ? 1 : 2);
		const names = this.#bindings.names().sort((a, b) => rank(a) - rank(b));
		return this.capturer.capture(names, depth);
	}

	checkpoint(depth: Depth): Promise<Map<string, Captured>> {
		const saved = this.#saving.then(async () => {
			const items = this.capture(depth);
			const shared = new Map([...items].filter(([name, { entry }]) => this.inProject(name) && entry.kind !== "lost"));
			const own = new Map([...items].filter(([name]) => !shared.has(name)));
			// A declaration shadows the project's value of that name, and a live object cannot replace it.
			for (const name of own.keys()) this.#project?.disown(name);
			await this.#project?.sync(shared);
			await this.#session.sync(own);
			this.capturer.saved(depth);
			return items;
		});
		this.#saving = saved.catch(() => {});
		return saved;
	}

	async saveProfile(name: string): Promise<string> {
		const items = this.capture("retry");
		const kept = [...items].filter(([, { entry }]) => entry.kind !== "lost");
		await this.#profile(name).replace(
			kept.map(([key, item]) => [key, { ...item, entry: { ...item.entry, pinned: undefined, hook: undefined } }]),
		);
		const skipped = skippedIn(items);
		return `Saved ${plural(kept.length, "binding")} as profile ${name}.${skipped.length > 0 ? ` Skipped: ${listed(skipped)}` : ""}`;
	}

	async loadProfile(name: string, quietIfPresent = false): Promise<string> {
		const shelf = this.#profile(name);
		if (!shelf.exists) throw new Error(`There is no profile ${name}.`);
		const saved = await shelf.load();
		const clashes = [...saved.keys()].filter((key) => this.#bindings.has(key));
		if (quietIfPresent && clashes.length === saved.size) return "";
		if (clashes.length > 0) throw new Error(`Profile ${name} was not loaded: release ${listed(clashes)} first.`);
		const restored = await this.#bind(saved);
		for (const key of restored) this.#bindings.declared.add(key);
		return `Loaded profile ${name}: ${listed([...restored])}`;
	}

	async #loadConfigured(name: string): Promise<void> {
		await this.loadProfile(name, true).catch((error) => this.#tell(`notebook.profile: ${errorMessage(error)}`));
	}

	#profile(name: string): Shelf {
		if (!/^[A-Za-z0-9._-]{1,64}$/.test(name))
			throw new Error("A profile's name has 1 to 64 letters, digits, dots, dashes or underscores.");
		// The suffix keeps `.` and `..` inside the folder.
		return new Shelf(join(this.options.places.profiles, `${name}.profile`), this.#tell);
	}

	async #inherit(dir: string): Promise<void> {
		const saved = await new Shelf(dir, this.#tell).load();
		if (saved.size > 0)
			await this.#session.replace([...saved].map(([name, { entry, bytes }]) => [name, { entry, bytes: () => bytes }]));
	}

	/** The project's newer value takes the name. The session's stays under another. */
	#giveWay(session: Map<string, Loaded>, name: string, own: Loaded, shared: Loaded): void {
		session.delete(name);
		if (own.entry.kind === "lost")
			this.#tell(`${name} is back at the project's last saved value (${own.entry.reason}).`);
		if (!own.entry.blob || own.entry.blob === shared.entry.blob) return;
		session.set(conflictName(name, own.entry), own);
		this.#tell(`The project has a newer ${name}. This session's is now ${conflictName(name, own.entry)}.`);
	}

	/** Resolves to the names that it could restore, and tells of the rest. */
	async #bind(saved: Map<string, Loaded>): Promise<Set<string>> {
		const restored = new Set<string>();
		const failures = new Map<string, string>();
		// Classes must precede their instances and subclasses, so it goes round until nothing more succeeds.
		const order = [...saved].sort(([, a], [, b]) => Number(!!a.entry.alias) - Number(!!b.entry.alias));
		for (let count = -1; count < restored.size; ) {
			count = restored.size;
			for (const [name, { entry, bytes }] of order.filter(([key]) => !restored.has(key))) {
				try {
					const twin =
						entry.alias &&
						restored.has(entry.alias) &&
						saved.get(entry.alias)?.entry.blob === entry.blob &&
						entry.alias;
					this.#bindings.set(name, twin ? this.#bindings.get(twin) : (await this.#values.restore(entry, bytes)).value);
					restored.add(name);
					failures.delete(name);
				} catch (error) {
					failures.set(name, `${name} (${errorMessage(error)})`);
				}
			}
		}
		const closures = [...restored].filter((name) => saved.get(name)?.entry.closure);
		if (failures.size > 0) this.#tell(`Lost: ${listed([...failures.values()])}`);
		if (closures.length > 0) this.#tell(`Restored without the local variables that they may use: ${listed(closures)}`);
		return restored;
	}
}
