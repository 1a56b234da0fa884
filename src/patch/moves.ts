/** Restates steps so that undo can follow a file that has moved, alone or along with its folder. */
import { dirname, sep } from "node:path";
import { contentId } from "./disk.ts";
import { pairByPathEnding } from "./path-pairs.ts";
import { movesFolder, pathsOf, type Step } from "./steps.ts";

interface Destination<S> {
	/** Where the folder is after the last of its moves. */
	path: string;
	/** The steps that are put off until after that move, latest first. */
	postponed: S[];
}

/**
 * Returns steps with the same effect, in which all that happens inside a folder comes after the folder's last move.
 * Their paths are then the ones on the disk.
 */
export function followingMovedFolders<S extends Step>(steps: S[]): S[] {
	if (!steps.some(movesFolder)) return steps;
	const destinations = new Map<string, Destination<S>>();
	const locate = (path: string) => {
		for (let folder = dirname(path); folder !== dirname(folder); folder = dirname(folder)) {
			const destination = destinations.get(folder);
			if (destination) return { ...destination, path: destination.path + path.slice(folder.length) };
		}
		return undefined;
	};

	const latestFirst: S[][] = [];
	for (const step of steps.toReversed()) {
		const [source, target] = [locate(step.path), "to" in step ? locate(step.to) : undefined];
		const postponed = (target ?? source)?.postponed;
		if (movesFolder(step)) {
			const destination = destinations.get(step.to) ?? target ?? { path: step.to, postponed: [] };
			if (!destinations.delete(step.to) && !target) latestFirst.push(destination.postponed);
			destinations.set(step.path, destination);
		}
		if (postponed) postponed.push({ ...step, path: source?.path ?? step.path, ...(target && { to: target.path }) });
		else latestFirst.push([step]);
	}
	return latestFirst.flat().reverse();
}

/** Where a path ends up when folders above it move, one after the other. */
export function pathAfter(folderMoves: { path: string; to: string }[], path: string): string {
	return folderMoves.reduce(
		(at, move) => (at.startsWith(move.path + sep) ? move.to + at.slice(move.path.length) : at),
		path,
	);
}

/** Joins the creation of each of the `files` with the earlier removal that it came from, into one rename. */
export function asMoves<S extends Step>(steps: S[], files: ReadonlySet<string>): (S | Step)[] {
	if (files.size === 0) return steps;
	const origins = findOrigins(steps);
	const joined: (S | Step | undefined)[] = [...steps];
	/** The index of the last step so far on each path. */
	const latest = new Map<string, number>();
	for (const [index, step] of steps.entries()) {
		const at = (files.has(step.path) ? origins.get(index) : undefined) ?? -1;
		const from = steps[at]?.path;
		if (from !== undefined && latest.get(from) === at && at > (latest.get(step.path) ?? -1)) {
			[joined[at], joined[index]] = [{ op: "rename", path: from, to: step.path }, undefined];
			latest.set(step.path, at);
		} else for (const path of pathsOf(step)) latest.set(path, index);
	}
	return joined.filter((step) => step !== undefined);
}

/** For the index of a file's creation, that of the removal of the same content before it, where that is beyond doubt. */
function findOrigins(steps: Step[]): Map<number, number> {
	/** For each content, its removals and the creations that follow them. A further removal starts another round. */
	const rounds = new Map<string, { remove: number[]; create: number[] }[]>();
	for (const [index, step] of steps.entries()) {
		if (step.op !== "create" && step.op !== "remove") continue;
		if (step.entry.kind !== "file" || step.entry.bytes.length === 0) continue;
		const key = `${step.entry.mode} ${contentId(step.entry.bytes)}`;
		const alike = rounds.get(key) ?? [];
		if (step.op === "remove" && alike.at(-1)?.create.length !== 0) alike.push({ remove: [], create: [] });
		alike.at(-1)?.[step.op].push(index);
		rounds.set(key, alike);
	}
	const pathAt = (index: number) => (steps[index] as Step).path;
	const pairs = [...rounds.values()].flat().flatMap(({ remove, create }) => pairByPathEnding(remove, create, pathAt));
	return new Map(pairs.map(([removal, creation]) => [creation, removal]));
}
