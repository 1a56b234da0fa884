/** Checkpoints the bindings to the project and the session, and restores them from there and from profiles. */
import { errorMessage } from "../../src/common/errors.ts";
import { plural } from "../../src/common/text.ts";
import { clamp } from "../../src/common/values.ts";
import { BindingStore, conflictName, type LoadedBinding } from "../../src/notebook/binding-store.ts";
import { profileStore } from "../../src/notebook/profiles.ts";
import { type CheckpointDepth, type KernelOptions, listNames } from "../../src/notebook/protocol.ts";
import type { Bindings } from "./bindings.ts";
import { Capturer } from "./capture.ts";
import { restoreBindings } from "./restore.ts";
import type { CapturedBinding, ValueCodec } from "./values.ts";

/** How often a running kernel marks its session as in use. */
const TOUCH_MS = 3_600_000;

/** The bindings that could not be saved, each with its reason. */
export function skippedIn(items: Map<string, CapturedBinding>): string[] {
	return [...items].flatMap(([name, { entry }]) => (entry.kind === "lost" ? `${name} (${entry.reason})` : []));
}

export class Checkpoints {
	readonly options: KernelOptions;
	readonly maxBytes: number;
	readonly capturer: Capturer;
	readonly #bindings: Bindings;
	readonly #values: ValueCodec;
	readonly #report: (note: string) => void;
	readonly #session: BindingStore;
	readonly #project: BindingStore | undefined;
	#saving: Promise<unknown> = Promise.resolve();

	constructor(options: KernelOptions, bindings: Bindings, values: ValueCodec, report: (note: string) => void) {
		this.options = options;
		this.maxBytes = clamp(options.maxHeapMiB / 8, 8, 256) * 2 ** 20;
		this.capturer = new Capturer(bindings, values, this.maxBytes);
		this.#bindings = bindings;
		this.#values = values;
		this.#report = report;
		this.#session = new BindingStore(options.folders.session, report);
		this.#project = options.folders.project ? new BindingStore(options.folders.project, report) : undefined;
	}

	inProject(name: string): boolean {
		return this.#project !== undefined && !this.#bindings.declared.has(name);
	}

	async restore(): Promise<void> {
		const { reset, profile, folders } = this.options;
		this.#session.touch();
		setInterval(() => this.#session.touch(), TOUCH_MS).unref();
		if (reset) await this.#session.replace([]);
		else if (folders.parentSession && !this.#session.exists) await this.#copy(folders.parentSession, this.#session);
		if (folders.projectOriginal && this.#project && !this.#project.exists)
			await this.#copy(folders.projectOriginal, this.#project);
		if (folders.temporary) this.#report("This session is not saved: no binding outlasts it, also none on globalThis.");
		const project = (await this.#project?.load()) ?? new Map<string, LoadedBinding>();
		const saved = await this.#session.load();
		const session = new Map(saved);
		for (const [name, own] of saved) {
			const shared = project.get(name);
			if (!shared) continue;
			if (own.entry.kind !== "lost" && own.entry.savedAt >= shared.entry.savedAt) project.delete(name);
			else this.#keepUnderConflictName(session, name, own, shared);
		}
		for (const name of session.keys()) this.#bindings.declared.add(name);
		const restored = await restoreBindings(
			new Map([...project, ...session]),
			this.#bindings,
			this.#values,
			this.#report,
		);
		for (const [name, { entry }] of [...project, ...session]) {
			if (!restored.has(name)) this.#bindings.declared.delete(name);
			else if (entry.pinned) this.#bindings.pins.set(name, project.has(name) ? entry.hook : undefined);
		}

		const now = this.capture("full");
		for (const [name, { entry }] of project)
			if (restored.has(name)) this.#project?.track(name, entry, now.get(name)?.entry);
		for (const [name, { entry }] of saved) {
			// A value that this version could not read stays on disk.
			if (restored.has(name) || entry.kind === "lost") this.#session.track(name, entry, now.get(name)?.entry);
		}
		if (profile) await this.#loadConfigured(profile);
	}

	/** What a checkpoint would hold now. The project's and pinned bindings come first, in case not all fit. */
	capture(depth: CheckpointDepth): Map<string, CapturedBinding> {
		const { pins } = this.#bindings;
		const rank = (name: string) => (pins.has(name) ? 0 : this.inProject(name) ? 1 : 2);
		const names = this.#bindings.names().sort((a, b) => rank(a) - rank(b));
		return this.capturer.capture(names, depth);
	}

	checkpoint(depth: CheckpointDepth): Promise<Map<string, CapturedBinding>> {
		const saved = this.#saving.then(async () => {
			const items = this.capture(depth);
			const shared = new Map([...items].filter(([name, { entry }]) => this.inProject(name) && entry.kind !== "lost"));
			const own = new Map([...items].filter(([name]) => !shared.has(name)));
			// The project keeps its saved value when this session declares the same name, or holds a value that cannot be saved.
			for (const name of own.keys()) this.#project?.untrack(name);
			this.#session.findOutsideChanges();
			// A name that another session released from the project comes back only when the model asks for a checkpoint.
			if (depth === "explicit") this.#project?.findOutsideChanges();
			await this.#project?.sync(shared);
			await this.#session.sync(own);
			if (depth === "explicit") this.#reportReplaced();
			this.capturer.saved(depth);
			return items;
		});
		this.#saving = saved.catch(() => {});
		return saved;
	}

	async saveProfile(name: string): Promise<string> {
		const { bindings, summary } = this.captureProfile(name);
		await this.#profile(name).replace(bindings);
		return summary;
	}

	/** What the profile `name` would hold, and what to tell the model once that is saved. */
	captureProfile(name: string): { bindings: [string, CapturedBinding][]; summary: string } {
		const items = this.capture("explicit");
		const kept = [...items].filter(([, { entry }]) => entry.kind !== "lost");
		const skipped = skippedIn(items);
		return {
			bindings: kept.map(([key, item]) => [
				key,
				{ ...item, entry: { ...item.entry, pinned: undefined, hook: undefined } },
			]),
			summary: `Saved ${plural(kept.length, "binding")} as profile ${name}.${skipped.length > 0 ? ` Skipped: ${listNames(skipped)}` : ""}`,
		};
	}

	async loadProfile(name: string, quietIfPresent = false): Promise<string> {
		const store = this.#profile(name);
		if (!store.exists) throw new Error(`There is no profile ${name}.`);
		const saved = await store.load();
		const clashes = [...saved.keys()].filter((key) => this.#bindings.has(key));
		if (quietIfPresent && clashes.length === saved.size) return "";
		if (clashes.length > 0) throw new Error(`Profile ${name} was not loaded: release ${listNames(clashes)} first.`);
		const restored = await restoreBindings(saved, this.#bindings, this.#values, this.#report);
		for (const key of restored) this.#bindings.declared.add(key);
		return `Loaded profile ${name}: ${listNames([...restored])}`;
	}

	async #loadConfigured(name: string): Promise<void> {
		await this.loadProfile(name, true).catch((error) => this.#report(`notebook.profile: ${errorMessage(error)}`));
	}

	#profile(name: string): BindingStore {
		return profileStore(this.options.folders.profiles, name, this.#report);
	}

	async #copy(fromDir: string, to: BindingStore): Promise<void> {
		const saved = await new BindingStore(fromDir, this.#report).load();
		if (saved.size > 0)
			await to.replace([...saved].map(([name, { entry, bytes }]) => [name, { entry, bytes: () => bytes }]));
	}

	/** A checkpoint leaves another session's newer value in place, so it must not seem to have saved ours. */
	#reportReplaced(): void {
		const names = [this.#session, this.#project].flatMap((store) => store?.findOutsideChanges() ?? []);
		if (names.length > 0) this.#report(`Another session has saved a newer ${listNames(names)}, which a restart loads.`);
	}

	/** Lets the project's newer value take the name, and keeps the session's under a conflict name. */
	#keepUnderConflictName(
		session: Map<string, LoadedBinding>,
		name: string,
		own: LoadedBinding,
		shared: LoadedBinding,
	): void {
		session.delete(name);
		if (own.entry.kind === "lost")
			this.#report(`${name} is back at the project's last saved value (${own.entry.reason}).`);
		if (!own.entry.blob || own.entry.blob === shared.entry.blob) return;
		session.set(conflictName(name, own.entry), own);
		this.#report(`The project has a newer ${name}. This session's is now ${conflictName(name, own.entry)}.`);
	}
}
