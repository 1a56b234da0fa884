/**
 * The private git repository that holds the latest content of a project's files. It is only a cache, from which the old
 * bytes of a changed file are fetched. Undo reads records instead, so a store can be deleted and built again at any time.
 */
import { createHash } from "node:crypto";
import { statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { renameWithRetry } from "../common/files.ts";
import { listFolder, removeFolder } from "../patch/locations.ts";
import { hasExpired, MAX_KEPT_BYTES } from "../patch/record-folder.ts";
import { readPlainFile } from "./repository.ts";

const VERSION = 1;
/** Of the files in all projects' stores together, before compression. */
const MAX_TOTAL_BYTES = 4 * 2 ** 30;

/** What git's index cannot say. It is saved beside the index, and changes only under the store's lock. */
export interface StoreState {
	version: number;
	created: number;
	workTree: string;
	/** The id of the tree that the index holds. Absent while the index is being changed. */
	tree?: string;
	/**
	 * Git knows only whether a file is executable. A file has the mode that this mask leaves, unless `modes` lists it.
	 */
	umask: number;
	modes: [path: string, mode: number][];
	/** The size of the files in the first snapshot, and of all versions that have been added. */
	firstBytes?: number;
	bytes: number;
}

export function storeNameFor(project: string): string {
	return createHash("sha256").update(project).digest("hex").slice(0, 24);
}

export function newState(workTree: string): StoreState {
	return { version: VERSION, created: Date.now(), workTree, umask: process.umask(), modes: [], bytes: 0 };
}

/** Undefined for a store that is missing, damaged or of another version. */
export function readState(store: string): StoreState | undefined {
	try {
		const state = JSON.parse(readPlainFile(join(store, "state.json")));
		return state.version === VERSION ? state : undefined;
	} catch {
		return undefined;
	}
}

export function writeState(store: string, state: StoreState): void {
	writeFileSync(join(store, "state.tmp"), JSON.stringify(state), { mode: 0o600 });
	renameWithRetry(join(store, "state.tmp"), join(store, "state.json"));
}

/** Old versions of files pile up in a store. Building it anew is what drops them. */
export function isDueForRebuild({ created, bytes, firstBytes = bytes }: StoreState): boolean {
	return hasExpired(created) || bytes - firstBytes > MAX_KEPT_BYTES;
}

/** Deletes the stores of other projects that have expired, then the least recently used until the rest fit. */
export function pruneStores(parent: string, inUse: string): void {
	utimesSync(inUse, new Date(), new Date());
	const stores = listFolder(parent)
		.map((name) => join(parent, name))
		.map((path) => ({ path, used: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
		.sort((a, b) => b.used - a.used);
	let total = 0;
	for (const { path, used } of stores) {
		total += readState(path)?.bytes ?? 0;
		if (path !== inUse && (hasExpired(used) || total > MAX_TOTAL_BYTES)) removeFolder(path);
	}
}
