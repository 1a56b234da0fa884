/**
 * A patch that runs inside a command or a cell is recorded twice: by the journal, and by the snapshots around that
 * call. Each file must be left to one of the two, or undo would take it back twice.
 */

import { groupByFile } from "../patch/step-groups.ts";
import {
	firstStepAfterOutsideEdit,
	matchesState,
	pathsOf,
	type Step,
	statesAfter,
	statesBefore,
} from "../patch/steps.ts";
import type { Change } from "./changes.ts";

export interface Division {
	/** The changes that the call's own record must hold. */
	changes: Change[];
	/** The paths for which the patches' records are not to be used when the whole run is undone. */
	superseded: string[];
}

/**
 * A file is left to the patches' records if nothing else changed it during the call, or if `isCovered` says that the
 * snapshots would not record a change to it. Any other file is left to the call's record.
 */
export function divideWithPatches(changes: Change[], steps: Step[], isCovered: (path: string) => boolean): Division {
	const byPath = new Map(changes.map((change) => [change.path, change]));
	const superseded: string[] = [];
	for (const group of groupByFile(steps)) {
		const paths = [...new Set(group.flatMap(pathsOf))];
		const change = paths.length === 1 ? byPath.get(paths[0] as string) : undefined;
		const isSeen = paths.every((path) => byPath.has(path) || isCovered(path));
		if (isSeen && !(change && accountsFor(group, change))) superseded.push(...paths);
		else for (const path of paths) byPath.delete(path);
	}
	return { changes: [...byPath.values()], superseded };
}

/** Whether the steps, one straight after the other, lead from the old state of the path to its new one. */
function accountsFor(steps: Step[], { path, before, after }: Change): boolean {
	if (!matchesState(before, statesBefore(steps).get(path)) || firstStepAfterOutsideEdit(steps) >= 0) return false;
	const modeChanged = before?.kind === "file" && after?.kind === "file" && before.mode !== after.mode;
	return !modeChanged && matchesState(after, statesAfter(steps).get(path));
}
