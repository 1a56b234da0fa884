/**
 * A folder that is renamed takes along what no snapshot holds: `.env`, `node_modules`, a nested `.git`, large files.
 * This finds those entries at their new place, so that undo can move them back.
 */
import { readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Step } from "../patch/steps.ts";
import { type BlobChange, LINK_MODE, pathsIn } from "./blobs.ts";
import { type Folders, identityOf, listedEntryFor, lstatIfAny, withFoldersAbove } from "./folders.ts";
import type { PrivateGit } from "./git.ts";
import type { Snapshot } from "./snapshots.ts";

export type Move = Extract<Step, { op: "rename" }>;

export class MovedFolders {
	readonly #old: Snapshot;
	readonly #next: Snapshot;
	/** The new path of each folder that was renamed, by its old one. */
	readonly #renamed: Map<string, string>;
	/** Where the files of a folder went one by one, as with `mv app/* web/`, `cp -r` or `mv` on an overlay file system. */
	readonly #followed: Map<string, Set<string>>;
	/** The paths that a patch has changed, and the folders above them. The patch's record needs them to stay. */
	readonly #patched: Set<string>;

	constructor(old: Snapshot, next: Snapshot, differing: BlobChange[], patched: string[]) {
		this.#old = old;
		this.#next = next;
		this.#renamed = renamedFolders(old.folders, next.folders);
		this.#followed = followFiles(differing, old.folders);
		this.#patched = new Set(patched.flatMap(withFoldersAbove));
	}

	/** The moves of all that the old snapshot left out, in an order that could be performed. */
	async unrecordedEntries(git: PrivateGit): Promise<Move[]> {
		if (this.#renamed.size + this.#followed.size === 0) return [];
		const { folders } = this.#old;
		const recorded = await pathsIn(git, this.#old);
		const isRecorded = (path: string) => recorded.has(path) || folders.has(path);
		const byDestination = new Map<string, Move>();
		for (const [folder, { names }] of folders) {
			const places = this.#placesOf(folder);
			for (const name of places.length > 0 ? names.split("/") : []) {
				const path = join(folder, name);
				if (isRecorded(path)) continue;
				const isCandidate = (to: string) =>
					!isRecorded(to) && !byDestination.has(to) && !this.#patched.has(to) && this.#mayHaveMoved(path, to);
				const [move] = places
					.map((place) => join(place, name))
					.filter(isCandidate)
					.flatMap((to) => moveOf(path, to) ?? []);
				if (move) byDestination.set(move.to, move);
			}
		}
		return inPossibleOrder([...byDestination.values()]);
	}

	/** The moves of those files among `changes` that went along with their folder and are otherwise the same. */
	unchangedFiles(changes: BlobChange[]): Move[] {
		const added = new Map(changes.flatMap(({ path, before, after }) => (before ? [] : [[path, after] as const])));
		return changes.flatMap(({ path, before, after }): Move | [] => {
			if (!before || after || before.gitMode === LINK_MODE) return [];
			const isSame = (to: string) =>
				added.get(to)?.id === before.id &&
				added.get(to)?.gitMode === before.gitMode &&
				this.#next.modes.get(to) === this.#old.modes.get(path);
			const to = this.#placesOf(dirname(path))
				.map((place) => join(place, basename(path)))
				.find(isSame);
			return to && !this.#patched.has(path) && !this.#patched.has(to) && added.delete(to)
				? { op: "rename", path, to }
				: [];
		});
	}

	/** The folders to which an old folder's entries may have gone. */
	#placesOf(folder: string): string[] {
		const renamed = this.#renamed.get(folder);
		if (renamed) return [renamed];
		if (!this.#old.folders.has(folder) || dirname(folder) === folder) return [];
		const withParent = this.#placesOf(dirname(folder)).map((place) => join(place, basename(folder)));
		return [...(this.#followed.get(folder) ?? []), ...withParent];
	}

	/**
	 * Unless its very folder was renamed, an entry counts as moved only if its old name is gone and the other is new. One
	 * that has only just been created, as by `git init`, counts only where it may have been copied with its folder.
	 */
	#mayHaveMoved(path: string, to: string): boolean {
		if (this.#renamed.has(dirname(path))) return true;
		const { folders, startedAt } = this.#old;
		if (folders.has(dirname(to)) && (lstatIfAny(to)?.birthtimeMs ?? 0) > startedAt) return false;
		return listedEntryFor(to, folders) === undefined && !lstatIfAny(path);
	}
}

function renamedFolders(old: Folders, next: Folders): Map<string, string> {
	const displaced = [...old].filter(([path, { identity }]) => next.get(path)?.identity !== identity);
	if (displaced.length === 0) return new Map();
	const oldPaths = new Map(displaced.map(([path, { identity }]) => [identity, path]));
	const renamed = new Map<string, string>();
	for (const path of [...next.values()].flatMap(({ subfolders }) => subfolders)) {
		// A folder that now has an ignored name is not in the snapshot.
		const stats = next.has(path) ? undefined : lstatIfAny(path);
		const from = oldPaths.get(stats ? identityOf(stats) : (next.get(path)?.identity ?? ""));
		if (from && from !== path) renamed.set(from, path);
	}
	return renamed;
}

/** Pairs the folders of each file that left one and appeared in another under its name, with the same content. */
function followFiles(differing: BlobChange[], old: Folders): Map<string, Set<string>> {
	const keyOf = ({ path, before, after }: BlobChange) => `${(before ?? after)?.id} ${basename(path)}`;
	const added = Map.groupBy(
		differing.filter(({ before }) => !before),
		keyOf,
	);
	const places = new Map<string, Set<string>>();
	for (const change of differing.filter(({ after }) => !after)) {
		// Both lists are sorted, so files that are alike pair up in order.
		let [from, to] = [change.path, added.get(keyOf(change))?.shift()?.path];
		while (to && basename(from) === basename(to)) {
			[from, to] = [dirname(from), dirname(to)];
			if (from === to || !old.has(from)) break;
			places.set(from, (places.get(from) ?? new Set<string>()).add(to));
		}
	}
	return places;
}

/** Undefined if nothing is at `to` that can be moved, such as a socket. */
function moveOf(path: string, to: string): Move | undefined {
	const stats = lstatIfAny(to);
	if (stats?.isDirectory()) return { op: "rename", path, to, entry: { kind: "directory" } };
	if (stats?.isSymbolicLink()) return { op: "rename", path, to, entry: { kind: "link", target: readlinkSync(to) } };
	return stats?.isFile() ? { op: "rename", path, to } : undefined;
}

/** A move onto a name comes after the move away from it. Entries that have traded places go by way of a third name. */
function inPossibleOrder(moves: Move[]): Move[] {
	const waiting = new Map(moves.map((move) => [move.path, move]));
	return moves.flatMap((first) => {
		const chain: Move[] = [];
		for (let move = waiting.get(first.path); move; move = waiting.get(move.to)) {
			waiting.delete(move.path);
			chain.unshift(move);
		}
		if (chain.length < 2 || chain[0]?.to !== first.path) return chain;
		const aside = `${first.path}.pi-codex-swap`;
		return [{ ...first, to: aside }, ...chain.slice(0, -1), { ...first, path: aside }];
	});
}
