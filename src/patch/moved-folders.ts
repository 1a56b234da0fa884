/** Lets undo find files that have moved along with their folder since a step changed them. */
import { dirname } from "node:path";
import { movesFolder, type Step } from "./steps.ts";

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
