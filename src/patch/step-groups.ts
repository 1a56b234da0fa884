/** Looks at all the steps on one file together, since undo takes a file back whole or not at all. */
import { type Entry, lstat, permissionsOf } from "./disk.ts";
import {
	firstStepAfterOutsideEdit,
	makesOrRemovesFolder,
	matchesState,
	movesFolder,
	type PathState,
	pathsOf,
	type Step,
	statesAfter,
	statesBefore,
} from "./steps.ts";

/** Groups the steps by path, in order. Paths that a rename connects share a group. */
export function groupByFile(steps: Step[]): Step[][] {
	const joinedTo = new Map<string, string>();
	const groupOf = (path: string): string => (joinedTo.has(path) ? groupOf(joinedTo.get(path) as string) : path);
	for (const step of steps)
		if ("to" in step && groupOf(step.to) !== groupOf(step.path)) joinedTo.set(groupOf(step.to), groupOf(step.path));
	return [...Map.groupBy(steps, (step) => groupOf(step.path)).values()];
}

type IsOnDisk = (states: Map<string, PathState>) => boolean;

/** Which of the steps on one file have to be reversed. That is all of them, unless the file is already as before. */
export function stepsToReverse(group: Step[], isOnDisk: IsOnDisk): Step[] {
	if (!isAlreadyAsBefore(group, isOnDisk)) return group;
	// If the steps themselves put the file back, as `git checkout` does, they also wiped out any edit made between them.
	const isAsLeft = isOnDisk(statesAfter(group));
	const afterEdit = isAsLeft ? firstStepAfterOutsideEdit(group) : -1;
	// A file that the steps created has to stay in order to hold that edit, so its creation is not reversed.
	if (afterEdit >= 0) return group[0]?.op === "create" ? group.slice(afterEdit) : group;
	// A file has to make way if a folder had its name for a while, because something may move back through that folder.
	const isFile = [...statesAfter(group).values()].some((state) => state && state.kind !== "directory");
	if (isAsLeft && isFile && group.some(makesOrRemovesFolder)) return group;
	// Content that is already as before says nothing about the mode, so changes of mode stay in the plan.
	return group.filter(({ op }) => op === "chmod");
}

/** Whether the file is as it was before the first step, for instance after `git stash`. */
function isAlreadyAsBefore(group: Step[], isOnDisk: IsOnDisk): boolean {
	if (group.some(({ op }) => op === "respell")) return false;
	const [before, after] = [statesBefore(group), statesAfter(group)];
	const existenceChanged = [...before].some(([path, state]) => !state !== !after.get(path));
	// Moved files and folders are known by their names alone, which say nothing when they have only traded places.
	const isKnownByName = group.some(movesFolder) || [...before.values()].some((state) => state?.kind === "some file");
	if (!existenceChanged && isKnownByName) return false;
	const hasOldMode = ([path, state]: [string, PathState]) =>
		state?.kind !== "file" || state.mode === undefined || state.mode === permissionsOf(lstat(path) ?? { mode: 0 });
	return isOnDisk(before) && [...before].every(hasOldMode);
}

/** The files that the `steps` changed, and that their `reversal` leaves alone. */
export function untouchedFiles(steps: Step[], reversal: Step[]): Set<string> {
	const touched = new Set(reversal.flatMap(pathsOf));
	const changedAFile = (group: Step[]) => {
		if (group.some((step) => step.op === "chmod" || "to" in step)) return true;
		const [before, after] = [statesBefore(group), statesAfter(group)].map((states) => [...states.values()][0]);
		const isFolder = (state: PathState) => !state || state.kind === "directory";
		return !(isFolder(before) && isFolder(after)) && !matchesState(before as Entry | undefined, after);
	};
	const untouched = groupByFile(steps).filter((group) => !group.flatMap(pathsOf).some((path) => touched.has(path)));
	return new Set(untouched.filter(changedAFile).flat().flatMap(pathsOf));
}
