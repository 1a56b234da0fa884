/**
 * A snapshot is taken after the call has returned, while the model thinks, and the user may edit a file in that time.
 * To tell the two apart, the few paths that the call touched are read into memory at the moment that it ends.
 */
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Entry, lstat, readEntry } from "../patch/disk.ts";
import type { Change } from "./changes.ts";
import { lstatIfAny } from "./folders.ts";
import { MAX_FILE_BYTES } from "./limits.ts";

const MAX_PATHS = 300;
const MAX_BYTES = 16 * 2 ** 20;

/** Says what was at a changed path when the call ended. */
export type StateAtCallEnd = (change: Change) => Entry | undefined;

/** Undefined if the call touched too much to read at once, or if it cannot be read. */
export function capture(touched: ReadonlySet<string>): StateAtCallEnd | undefined {
	const entries = new Map<string, Entry | undefined>();
	const paths = new Set(touched);
	let bytes = 0;
	try {
		for (const path of paths) {
			const stats = lstat(path);
			// No snapshot holds a larger file, so no change will ask for it.
			if (stats?.isFile() && stats.size > MAX_FILE_BYTES) continue;
			bytes += Number(stats?.size ?? 0);
			if (paths.size > MAX_PATHS || bytes > MAX_BYTES) return undefined;
			const entry = stats && readEntry(path, stats);
			// A file's entry would otherwise read its bytes only when they are used.
			entries.set(path, entry?.kind === "file" ? { ...entry, bytes: entry.bytes } : entry);
			if (entry?.kind === "directory")
				for (const name of readdirSync(path)) if (name !== ".git") paths.add(join(path, name));
		}
	} catch {
		return undefined;
	}
	return ({ path, before }) => {
		for (let above = dirname(path); above !== dirname(above); above = dirname(above)) {
			// A captured folder was read whole, so what it lacks did not exist. Nothing lies below a file or a link.
			if (entries.has(above) && !(entries.get(above)?.kind === "directory" && entries.has(path))) return undefined;
		}
		return entries.has(path) ? entries.get(path) : before;
	};
}

/** For systems without a watcher: a file that has changed since the call ended is not credited to the call at all. */
export function judgeByTime(endedAt: number): StateAtCallEnd {
	return ({ path, before, after }) =>
		after?.kind !== "directory" && (lstatIfAny(path)?.ctimeMs ?? 0) > endedAt + 1 ? before : after;
}
