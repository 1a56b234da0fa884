/** Restates steps so that undo can follow a file that has moved, alone or along with its folder. */
import { basename, dirname, sep } from "node:path";
import { contentId } from "./disk.ts";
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

/** Joins the creation of each of the `files` with an earlier removal of the same content, into one rename. */
export function asMoves<S extends Step>(steps: S[], files: ReadonlySet<string>): (S | Step)[] {
	if (files.size === 0) return steps;
	const joined: (S | Step)[] = [];
	/** The places in `joined` of the removals so far, by content, and of the last step on each path. */
	const [removals, latest] = [new Map<string, number[]>(), new Map<string, number>()];
	for (const step of steps) {
		const file = "entry" in step && step.entry?.kind === "file" && step.entry.bytes.length > 0 ? step.entry : undefined;
		const key = file && `${file.mode} ${contentId(file.bytes)}`;
		if (key && !removals.has(key)) removals.set(key, []);
		const alike = (key && removals.get(key)) || [];
		const isLatest = (at: number) => latest.get(joined[at]?.path ?? "") === at && at > (latest.get(step.path) ?? -1);
		const candidates = step.op === "create" && files.has(step.path) ? alike.filter(isLatest) : [];
		const at = candidates.find((each) => basename(joined[each]?.path ?? "") === basename(step.path)) ?? candidates[0];
		if (at === undefined) {
			if (step.op === "remove") alike.push(joined.length);
			for (const path of pathsOf(step)) latest.set(path, joined.length);
			joined.push(step);
		} else {
			joined[at] = { op: "rename", path: (joined[at] as Step).path, to: step.path };
			alike.splice(alike.indexOf(at), 1);
			latest.set(step.path, at);
		}
	}
	return joined;
}
