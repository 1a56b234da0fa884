/** Notices what a call did with files that no snapshot holds, so that undo keeps them or says that it cannot. */
import { join } from "node:path";
import { type Folders, listedEntryFor, lstatIfAny } from "./folders.ts";
import type { Snapshot } from "./snapshots.ts";

/** File times come from a coarser clock than ours. */
const CLOCK_SLACK_MS = 50;

/**
 * For a file that has one name and was created before `time`: whether it was also last written before then. Undefined
 * for any other, and where the file system keeps no time of creation.
 */
export function olderFileState(path: string, time: number): "unedited" | "edited" | undefined {
	const stats = lstatIfAny(path);
	const isEarlier = (ms: number) => ms < time - CLOCK_SLACK_MS;
	if (!stats?.isFile() || stats.nlink > 1 || stats.birthtimeMs === 0 || !isEarlier(stats.birthtimeMs)) return undefined;
	return isEarlier(stats.mtimeMs) ? "unedited" : "edited";
}

/** The entries of `old` folders that are gone in `next`, apart from the folders themselves and the `recorded` files. */
export function vanishedEntries(old: Folders, next: Folders, recorded: ReadonlySet<string>): string[] {
	return [...old].flatMap(([folder, { names }]) => {
		const namesNow = next.get(folder)?.names;
		if (namesNow === names) return [];
		const remaining = new Set(namesNow?.split("/"));
		const gone = names.split("/").flatMap((name) => (name && !remaining.has(name) ? join(folder, name) : []));
		// A folder that has become ignored is no longer listed, but its entries are still there.
		const isStillThere = (path: string) => namesNow === undefined && listedEntryFor(path, next) && lstatIfAny(path);
		return gone.filter((path) => !old.has(path) && !recorded.has(path) && !isStillThere(path));
	});
}

/** Those of the `paths` that are files, were there when the snapshot was taken, and have changed since. */
export function filesWrittenSince({ folders, startedAt }: Snapshot, paths: string[]): string[] {
	return paths.filter((path) => {
		const stats = listedEntryFor(path, folders) === path ? lstatIfAny(path) : undefined;
		return stats?.isFile() && stats.ctimeMs > startedAt - CLOCK_SLACK_MS;
	});
}

/** The `.git` entries that only the `next` folders have. */
export function newRepositories(old: Folders, next: Folders): string[] {
	const isRepository = (folders: Folders, path: string) => folders.get(path)?.names.includes("/.git/");
	const changed = [...next].flatMap(([path, folder]) => (old.get(path) === folder ? [] : path));
	return changed
		.filter((path) => isRepository(next, path) && !isRepository(old, path))
		.map((path) => join(path, ".git"));
}
