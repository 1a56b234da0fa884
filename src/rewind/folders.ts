/** The project's folders that are not ignored. Git does not record folders, and each one needs a watch of its own. */
import { lstatSync, readdirSync, type Stats } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ifPresent } from "../common/files.ts";
import { plural } from "../common/text.ts";
import { permissionsOf } from "../patch/disk.ts";
import { MAX_FILES, MAX_FOLDERS, SnapshotsUnavailable } from "./limits.ts";
import type { Watcher } from "./watcher.ts";

interface Folder {
	mode: number;
	/** Stays the same when the folder is renamed. */
	identity: string;
	/**
	 * The names of all its entries, ignored ones too, each between slashes. One string takes far less memory than a
	 * set.
	 */
	names: string;
	subfolders: string[];
	/** Changes when an entry is added or removed. Undefined while the folder changed so recently that a further change could leave its time the same. */
	fingerprint: string | undefined;
}

/** By absolute path. */
export type Folders = ReadonlyMap<string, Folder>;

/** The coarsest clock among common file systems. */
const TIME_RESOLUTION_MS = 2_000;
const FOLDERS_PER_TURN = 200;

export interface FolderScan {
	project: string;
	previous: Folders;
	/** Undefined when anything may have changed. */
	touched: ReadonlySet<string> | undefined;
	watcher: Watcher;
	/** Folders that count whatever the patterns say. */
	neverIgnored: ReadonlySet<string>;
	findIgnored(paths: string[]): Promise<Set<string>>;
}

/** Walks the project level by level. Only folders that changed are read, and git is asked only about new ones. */
export async function scanFolders(scan: FolderScan): Promise<Folders> {
	const { project, previous, touched, watcher, neverIgnored, findIgnored } = scan;
	// A folder that was touched itself may be another one under the old name, which its old watches do not see.
	const mayBeReplaced = (path: string): boolean =>
		!touched || touched.has(path) || (path !== project && mayBeReplaced(dirname(path)));
	if (touched?.size !== 0) for (const path of previous.keys()) if (mayBeReplaced(path)) watcher.remove(path);
	const rulesMayDiffer = !touched || [...touched].some((path) => basename(path) === ".gitignore");

	const folders = new Map<string, Folder>();
	for (let level = [project]; level.length > 0; ) {
		// Subfolders that are known not to be ignored, and those that git must be asked about.
		const [included, toCheck]: [string[], string[]] = [[], []];
		for (const path of level) {
			const folder = readFolder(path, previous.get(path), watcher);
			if (!folder) continue;
			if (folders.set(path, folder).size > MAX_FOLDERS)
				throw new SnapshotsUnavailable(`the folder has more than ${plural(MAX_FOLDERS, "subfolder")}`);
			for (const subfolder of folder.subfolders) {
				if (neverIgnored.has(subfolder) || (previous.has(subfolder) && !(touched && rulesMayDiffer)))
					included.push(subfolder);
				else if (rulesMayDiffer || mayBeReplaced(subfolder) || !previous.get(path)?.subfolders.includes(subfolder))
					toCheck.push(subfolder);
			}
			if (folders.size % FOLDERS_PER_TURN === 0) await nextTurn();
		}
		const ignored = await findIgnored(toCheck);
		level = [...included, ...toCheck.filter((path) => !ignored.has(path))];
	}
	for (const path of previous.keys()) if (!folders.has(path)) watcher.remove(path);
	return folders;
}

function readFolder(path: string, known: Folder | undefined, watcher: Watcher): Folder | undefined {
	const stats = unlessInaccessible(() => lstatSync(path));
	if (!stats?.isDirectory()) return undefined;
	// The watch comes before the listing, so that no new entry can slip between the two.
	watcher.add(path, stats);
	const fingerprint = `${stats.ino} ${stats.ctimeMs}`;
	if (known?.fingerprint === fingerprint) return known;
	const entries = unlessInaccessible(() => readdirSync(path, { withFileTypes: true })) ?? [];
	if (entries.length > MAX_FILES)
		throw new SnapshotsUnavailable(`the folder has more than ${plural(MAX_FILES, "file")}`);
	return {
		mode: permissionsOf(stats),
		identity: identityOf(stats),
		names: `/${entries.map(({ name }) => name).join("/")}/`,
		subfolders: entries
			.filter((entry) => entry.isDirectory() && entry.name !== ".git")
			.map(({ name }) => join(path, name)),
		fingerprint: Date.now() - stats.ctimeMs > TIME_RESOLUTION_MS ? fingerprint : undefined,
	};
}

/** The time of creation tells a folder from a later one that was given the same inode. */
export function identityOf({ dev, ino, birthtimeMs }: Stats): string {
	return `${dev} ${ino} ${birthtimeMs}`;
}

/** The path itself, and then each folder above it. */
export function withFoldersAbove(path: string): string[] {
	return dirname(path) === path ? [] : [path, ...withFoldersAbove(dirname(path))];
}

/** Undefined for a path that is gone, or that we may not look at. */
export function unlessInaccessible<T>(operation: () => T): T | undefined {
	try {
		return ifPresent(operation);
	} catch {
		return undefined;
	}
}

export function lstatIfAny(path: string): Stats | undefined {
	return unlessInaccessible(() => lstatSync(path, { throwIfNoEntry: false }));
}

/**
 * Tells an ignored path from one that did not exist. Returns `path` if a listed folder had an entry of that name, or
 * the unlisted (ignored) folder that `path` lies in. Returns undefined if neither existed.
 */
export function listedEntryFor(path: string, folders: Folders): string | undefined {
	for (let entry = path; entry.includes(sep) && dirname(entry) !== entry; entry = dirname(entry)) {
		const parent = folders.get(dirname(entry));
		if (parent) return parent.names.includes(`/${basename(entry)}/`) ? entry : undefined;
	}
	return undefined;
}
