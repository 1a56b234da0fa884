/**
 * Takes snapshots: brings the private store up to date with the project, and says what the project looked like then.
 */
import { accessSync, constants, lstatSync, realpathSync, rmSync, type Stats, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, sep } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { makePrivateDir } from "../common/files.ts";
import { plural } from "../common/text.ts";
import { isInside } from "../patch/describe.ts";
import { permissionsOf } from "../patch/disk.ts";
import { removeFolder } from "../patch/locations.ts";
import { withProcessLock } from "../patch/lock.ts";
import { type Folders, lstatIfAny, scanFolders, unlessInaccessible } from "./folders.ts";
import { findGit, nulSeparated, PrivateGit } from "./git.ts";
import { MAX_FILE_BYTES, MAX_FILES, MAX_PROJECT_GIB, SnapshotsUnavailable } from "./limits.ts";
import { findRepository, readPlainFile } from "./repository.ts";
import {
	isDueForRebuild,
	newState,
	pruneStores,
	readState,
	type StoreState,
	storeNameFor,
	writeState,
} from "./store.ts";
import { TrackedFiles } from "./tracked-files.ts";
import type { Watcher } from "./watcher.ts";

/** All paths are absolute. */
export interface Snapshot {
	startedAt: number;
	/** The id of git's tree. */
	tree: string;
	umask: number;
	/** The files whose mode is not the one that the umask gives. */
	modes: ReadonlyMap<string, number>;
	folders: Folders;
	/** Files that are too large or unreadable, each with text that changes when the file does. */
	leftOut: ReadonlyMap<string, string>;
	/** The paths that were touched since the snapshot before, ignored ones too. Undefined if that is not known. */
	touched: ReadonlySet<string> | undefined;
}

const EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
/** An index entry that exists only while a nested repository is listed. */
const PLACEHOLDER = ".pi-codex-placeholder";
/** Each batch is saved, so that a first snapshot that is cut short is not lost. */
const FILES_PER_BATCH = 20_000;
const FILES_PER_TURN = 500;
const MIN_FILES_FOR_PACK = 200;

export function usualMode(isExecutable: boolean, umask: number): number {
	return (isExecutable ? 0o777 : 0o666) & ~umask;
}

export class Snapshots {
	readonly git: PrivateGit;
	readonly #project: string;
	readonly #store: string;
	readonly #watcher: Watcher;
	readonly #signal: AbortSignal;
	#folders: Folders = new Map();
	/** The creation time of the store that this session has set up. */
	#preparedStore: number | undefined;
	readonly #tracked: TrackedFiles;
	/** Whether the store may lack some of the tracked files. */
	#mayTrackMore = true;

	/** `project` is a real path. Throws `SnapshotsUnavailable` where snapshots must not be taken. */
	constructor(project: string, storesFolder: string, watcher: Watcher, signal: AbortSignal) {
		if (isInside(project, unlessInaccessible(() => realpathSync.native(homedir())) ?? homedir()))
			throw new SnapshotsUnavailable("Pi runs in your home folder, or above it");
		// The model could then write the store's configuration, and git would obey it.
		if (isInside(project, realpathSync.native(makePrivateDir(storesFolder))))
			throw new SnapshotsUnavailable("this folder holds Pi's own data");
		this.#project = project;
		this.#store = join(storesFolder, storeNameFor(project));
		this.#watcher = watcher;
		this.#signal = signal;
		this.git = new PrivateGit(findGit(project), this.#store, project, signal);
		this.#tracked = new TrackedFiles(this.git, (paths) => this.findIgnored(paths));
	}

	/** With `mayRebuild`, an old store is replaced, after which no earlier snapshot can be compared. */
	take(mayRebuild: boolean): Promise<Snapshot> {
		const work = async () => {
			if (!unlessInaccessible(() => lstatSync(this.#project))?.isDirectory())
				throw new SnapshotsUnavailable(`${this.#project} no longer exists`);
			const state = await this.#open(mayRebuild);
			const startedAt = Date.now();
			const touched = await this.#watcher.take();
			await this.#scanFolders(touched);
			if (await this.#tracked.refresh(this.#folders, this.#onlyProject())) {
				this.#mayTrackMore = true;
				const isUnseen = (folder: string) => isInside(this.#project, folder) && !this.#folders.has(folder);
				if ([...this.#tracked.folders].some(isUnseen)) await this.#scanFolders(new Set());
			}
			// Git gives up on a file that changes or vanishes while it is read.
			const files = await this.#update(state, touched).catch(() => this.#update(state, touched));
			return { ...files, startedAt, umask: state.umask, folders: this.#folders, touched };
		};
		return withProcessLock(`snapshots-${storeNameFor(this.#store)}`, work, this.#signal);
	}

	/** Throws the store away, so that the next snapshot starts from nothing. */
	discard(): void {
		removeFolder(this.#store);
	}

	async findIgnored(paths: string[]): Promise<Set<string>> {
		if (paths.length === 0) return new Set();
		// Without the leading dot, git would read a name that starts with a colon as a pattern.
		const input = nulSeparated(paths.map((path) => `./${this.#gitPath(path)}`));
		const ignored = await this.git.fields(["check-ignore", "--no-index", "-z", "--stdin"], { input, alsoAccept: 1 });
		return new Set(ignored.map((path) => join(this.git.workTree, path)));
	}

	async #scanFolders(touched: ReadonlySet<string> | undefined): Promise<void> {
		this.#folders = await scanFolders({
			project: this.#project,
			previous: this.#folders,
			touched,
			watcher: this.#watcher,
			neverIgnored: this.#tracked.folders,
			findIgnored: (paths) => this.findIgnored(paths),
		});
	}

	#gitPath(path: string): string {
		return relative(this.git.workTree, path).replaceAll(sep, "/");
	}

	async #open(mayRebuild: boolean): Promise<StoreState> {
		let state = readState(this.#store);
		if (!state || (mayRebuild && isDueForRebuild(state))) state = await this.#create();
		this.git.workTree = state.workTree;
		// We hold the lock, so this can only be left over from a git that was killed.
		rmSync(join(this.#store, "index.lock"), { force: true });
		if (this.#preparedStore !== state.created) {
			await this.#copyIgnoreRules();
			pruneStores(dirname(this.#store), this.#store);
			this.#preparedStore = state.created;
		}
		return state;
	}

	/**
	 * The work tree starts at the root of the user's repository, so that its `.gitignore` files above the project
	 * count.
	 */
	async #create(): Promise<StoreState> {
		this.discard();
		this.git.workTree = findRepository(this.#project)?.root ?? this.#project;
		await this.git.init();
		// A repository of dotfiles may ignore the whole project.
		if (this.git.workTree !== this.#project && (await this.findIgnored([this.#project])).size > 0)
			this.git.workTree = this.#project;
		const state = newState(this.git.workTree);
		writeState(this.#store, state);
		return state;
	}

	async #copyIgnoreRules(): Promise<void> {
		const repository = findRepository(this.#project);
		const files = [await this.git.globalIgnoreFile()];
		if (repository?.root === this.git.workTree) files.push(join(repository.commonDir, "info", "exclude"));
		writeFileSync(join(this.#store, "info", "exclude"), files.map(readPlainFile).join("\n"), { mode: 0o600 });
	}

	/** Brings the index and `state` up to date. */
	async #update(state: StoreState, touched: ReadonlySet<string> | undefined) {
		const [{ changed, deleted }, untracked, tracked] = await Promise.all([
			this.#listChanged(),
			this.#listUntracked(),
			this.#mayTrackMore || state.firstBytes === undefined ? this.#listTrackedButIgnored() : [],
		]);
		const candidates = [...changed, ...untracked.files, ...tracked];
		if (candidates.length > MAX_FILES)
			throw new SnapshotsUnavailable(`the folder has more than ${plural(MAX_FILES, "file")}`);

		const modes = new Map(state.modes);
		const noteMode = (path: string, stats: Stats | undefined) => {
			const mode = stats?.isFile() ? permissionsOf(stats) : undefined;
			if (mode === undefined || mode === usualMode((mode & 0o100) !== 0, state.umask)) modes.delete(path);
			else modes.set(path, mode);
		};
		// Git compares times in whole seconds, and so may miss a change of mode that the watcher saw.
		for (const path of touched ?? []) noteMode(path, lstatIfAny(path));
		for (const path of deleted) modes.delete(join(state.workTree, path));

		const leftOut = new Map<string, string>();
		const [added, dropped]: [string[], string[]] = [[], []];
		let bytes = 0;
		for (const [index, name] of candidates.entries()) {
			const path = join(state.workTree, name);
			const stats = lstatIfAny(path);
			const fits = stats?.isSymbolicLink() || (stats?.isFile() && stats.size <= MAX_FILE_BYTES && isReadable(path));
			noteMode(path, fits ? stats : undefined);
			if (fits) added.push(name);
			else if (index < changed.length) dropped.push(name);
			// Ignored files are not listed every time. One that dropped out of `leftOut` would count as changed.
			const isIgnored = index >= candidates.length - tracked.length;
			if (stats?.isFile() && !fits && !isIgnored) leftOut.set(path, `${stats.size} ${stats.mtimeMs}`);
			bytes += fits ? (stats?.size ?? 0) : 0;
			if (index % FILES_PER_TURN === FILES_PER_TURN - 1) await nextTurn();
		}
		if (bytes > MAX_PROJECT_GIB * 2 ** 30)
			throw new SnapshotsUnavailable(`the folder's files take more than ${MAX_PROJECT_GIB} GiB`);

		const removed = [...deleted, ...dropped, ...untracked.placeholders];
		const modesDiffer =
			modes.size !== state.modes.length || state.modes.some(([path, mode]) => modes.get(path) !== mode);
		if (added.length + removed.length > 0 || modesDiffer || !state.tree) {
			Object.assign(state, { tree: undefined, modes: [...modes], bytes: state.bytes + bytes });
			writeState(this.#store, state);
			await this.#changeIndex(added, removed);
			state.tree = await this.git.text(["write-tree", "--missing-ok"]);
			state.firstBytes ??= state.bytes;
			writeState(this.#store, state);
		}
		this.#mayTrackMore = false;
		return { tree: state.tree, modes, leftOut };
	}

	async #listChanged(): Promise<{ changed: string[]; deleted: string[] }> {
		const fields = await this.git.fields(["diff-files", "--name-status", "--ignore-submodules=all", "-z"]);
		const named = (isDeleted: boolean) =>
			fields.filter((_, at) => at % 2 === 1 && (fields[at - 1] === "D") === isDeleted);
		return { changed: named(false), deleted: named(true) };
	}

	/**
	 * Git lists a nested repository as `folder/` and stays out of it, unless the index already has an entry below that
	 * folder. So each gets a placeholder, after which its files are listed like any others.
	 */
	async #listUntracked(placeholders: string[] = []): Promise<{ files: string[]; placeholders: string[] }> {
		const listed = await this.git.fields(["ls-files", "-z", "--others", "--exclude-standard", ...this.#onlyProject()]);
		const nested = listed.filter((path) => path.endsWith("/")).map((folder) => folder + PLACEHOLDER);
		const fresh = nested.filter((path) => !placeholders.includes(path));
		if (fresh.length === 0) return { files: listed.filter((path) => !path.endsWith("/")), placeholders };
		await this.#setEntries(fresh, "100644");
		return this.#listUntracked([...placeholders, ...fresh]);
	}

	/** Those of the `TrackedFiles` whose folder exists, and that the store lacks. */
	async #listTrackedButIgnored(): Promise<string[]> {
		const present = this.#tracked.files.filter((path) => this.#folders.has(dirname(path)));
		const args = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", ...this.#onlyProject()];
		const stored = new Set(present.length > 0 ? await this.git.fields(args) : []);
		return present.map((path) => this.#gitPath(path)).filter((name) => !stored.has(name));
	}

	#onlyProject(): string[] {
		return this.#project === this.git.workTree ? [] : ["--", `:(literal)${this.#gitPath(this.#project)}`];
	}

	/** Mode 0 removes the entries. */
	async #setEntries(paths: string[], mode: "100644" | "0"): Promise<void> {
		const input = nulSeparated(paths.map((path) => `${mode} ${EMPTY_BLOB}\t${path}`));
		await this.git.run(["update-index", "--replace", "-z", "--index-info"], { input });
	}

	async #changeIndex(added: string[], removed: string[]): Promise<void> {
		if (removed.length > 0) await this.#setEntries(removed, "0");
		// Git streams files above this threshold into one pack, which takes far less room than a file for each.
		const packs = added.length >= MIN_FILES_FOR_PACK && (await this.git.packsInBulk());
		const settings = ["-c", "core.compression=1", ...(packs ? ["-c", "core.bigFileThreshold=1"] : [])];
		for (let from = 0; from < added.length; from += FILES_PER_BATCH) {
			const input = nulSeparated(added.slice(from, from + FILES_PER_BATCH));
			await this.git.run([...settings, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { input });
		}
	}
}

function isReadable(path: string): boolean {
	return unlessInaccessible(() => accessSync(path, constants.R_OK) ?? true) ?? false;
}
