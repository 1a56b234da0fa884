/** Plans how recorded steps are taken back on the disk as it is now, and finds the files that have to stay. */
import { errorMessage } from "../common/errors.ts";
import { namerFor } from "./describe.ts";
import { contentId, lstat } from "./disk.ts";
import { Draft } from "./draft.ts";
import { invert, LaterEdit } from "./invert.ts";
import { asMoves } from "./moves.ts";
import { groupByFile, stepsToReverse } from "./step-groups.ts";
import { matchesState, mismatches, type PathState, pathsOf, type Step, statesBefore } from "./steps.ts";

export type StepToUndo = Step & {
	/** What the step wrote may have been the user's, and may exist nowhere else. */
	mayBeOnlyCopy?: boolean;
	/** It is no conflict if what the step moved has been deleted since. */
	mayBeGone?: boolean;
};

export interface Conflict {
	path: string;
	/** A sentence that starts with the file's name. */
	message: string;
}

interface Copy {
	path: string;
	bytes: Buffer;
}

export interface Plan {
	draft: Draft;
	/** The files that stay as they are, because a later edit is in the way. */
	conflicts: Conflict[];
	/** The versions of files that are saved for good before undo takes them away. */
	onlyCopies: Copy[];
}

/** A command's move is recorded as a removal and a creation. If the file was edited since, it moves back as it is. */
export function planUndo(steps: StepToUndo[], cwd: string): Plan {
	let best = planReversal(steps, cwd);
	const inConflict = new Set<string>();
	// A file that moved several times is in conflict at each earlier place in turn.
	for (let [plan, length] = [best, steps.length]; ; ) {
		for (const { path } of plan.conflicts) inConflict.add(path);
		const withMoves = asMoves(steps, inConflict);
		if (withMoves.length >= length) return best;
		[plan, length] = [planReversal(withMoves, cwd), withMoves.length];
		if (plan.conflicts.length < best.conflicts.length) best = plan;
	}
}

/**
 * A conflict leaves its file out altogether, so the plan is made again without that file until none is left. What that
 * file used to hold may have been moved to another: an exact copy stays, and any other file that is taken away is saved.
 */
function planReversal(steps: StepToUndo[], cwd: string): Plan {
	const name = namerFor(cwd);
	const conflicts = new Map<string, Conflict>();
	// A draft follows no link. Behind one that has taken a folder's place, the folder's files would seem to be there still.
	const disk = new Draft();
	const isOnDisk = (states: Map<string, PathState>) => mismatches(states, (path) => disk.read(path)).length === 0;
	let groups = groupByFile(steps).map((group) => stepsToReverse(group, isOnDisk));
	const before = statesBefore(steps);
	const folderCreations = steps.filter((step) => step.op === "create" && step.entry.kind === "directory");
	const newFolders = folderCreations
		.filter(({ path }) => !before.get(path))
		.sort((a, b) => b.path.length - a.path.length);
	// A folder that is gone from the disk may be made again, for something that moves back through it.
	const passedThrough = folderCreations.filter(({ path }) => disk.read(path)?.kind !== "directory");
	/** The path of each content that a conflict keeps from coming back. */
	const notRestored = new Map<string, string>();
	let leavesContentOut = false;
	for (;;) {
		const draft = new Draft();
		const wanted = new Set([...groups.flat(), ...passedThrough]);
		const known = conflicts.size;
		const takenAway: Copy[] = [];
		const addConflict = (path: string, reason: string) => {
			if (!conflicts.has(path)) conflicts.set(path, { path, message: `${name(path)} ${reason}.` });
		};
		for (const step of steps.toReversed().filter((each) => wanted.has(each))) {
			try {
				if (step.mayBeGone && "to" in step && !draft.read(step.to)) continue;
				const mayBeOnlyCopy = step.mayBeOnlyCopy || leavesContentOut;
				const found = mayBeOnlyCopy && ["write", "create"].includes(step.op) ? draft.read(step.path) : undefined;
				invert(step, draft, cwd);
				if (found?.kind === "file" && !matchesState(draft.read(step.path), found))
					takenAway.push({ path: step.path, bytes: found.bytes });
			} catch (error) {
				const reason = errorMessage(error).replace(/\.$/, "");
				addConflict(step.path, error instanceof LaterEdit ? reason : `cannot be put back: ${reason}`);
			}
		}
		// A folder may have been emptied only by steps that were reversed after the one that made it.
		for (const step of newFolders) if (wanted.has(step)) invert(step, draft, cwd);
		for (const [path, twin] of clashingHardLinks(draft)) addConflict(path, `and ${name(twin)} are the same file`);
		const onlyCopies = withoutOtherCopy(takenAway, draft);
		for (const [content, { path, bytes }] of onlyCopies) {
			const origin = notRestored.get(content);
			const isWholeCopy = origin && matchesState(draft.original(path), { kind: "file", bytes });
			if (!isWholeCopy) continue;
			addConflict(path, `holds what ${name(origin)} used to`);
			notRestored.delete(content);
		}
		if (conflicts.size === known)
			return { draft, conflicts: [...conflicts.values()], onlyCopies: [...onlyCopies.values()] };

		const isInConflict = (group: Step[]) => group.flatMap(pathsOf).some((path) => conflicts.has(path));
		for (const step of groups.filter(isInConflict).flat()) {
			const state = statesBefore([step]).get(step.path);
			if (state?.kind === "file") notRestored.set(contentId(state.bytes), step.path);
		}
		leavesContentOut ||= notRestored.size > 0;
		groups = groups.filter((group) => !isInConflict(group));
	}
}

/** The files by their content, apart from those that the draft puts back elsewhere, as it does with a renamed file's. */
function withoutOtherCopy(files: Copy[], draft: Draft): Map<string, Copy> {
	// Of the places that a content passes through, the first is the one on the disk.
	const lastFirst = files.filter(({ bytes }) => bytes.length > 0).reverse();
	const byContent = new Map(lastFirst.map((file) => [contentId(file.bytes), file]));
	for (const { op, path } of byContent.size > 0 ? draft.steps : []) {
		const entry = op === "create" || op === "write" ? draft.read(path) : undefined;
		if (entry?.kind === "file") byContent.delete(contentId(entry.bytes));
	}
	return byContent;
}

/** Pairs of hard links to one file that the draft would give different bytes. */
function clashingHardLinks(draft: Draft): [path: string, twin: string][] {
	const firstNames = new Map<string, string>();
	return draft.steps.flatMap(({ op, path }) => {
		const stats = op === "write" ? lstat(path) : undefined;
		if (!stats || stats.nlink < 2) return [];
		const twin = firstNames.get(`${stats.dev}:${stats.ino}`) ?? path;
		firstNames.set(`${stats.dev}:${stats.ino}`, twin);
		return matchesState(draft.read(path), draft.read(twin)) ? [] : [[path, twin] as [string, string]];
	});
}
