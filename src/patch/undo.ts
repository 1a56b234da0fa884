/** Takes recorded steps back, keeping what was edited since. Like a patch, it writes everything or nothing. */
import { errorMessage, UserError } from "../common/errors.ts";
import { namerFor } from "./describe.ts";
import { describeDraft } from "./describe-draft.ts";
import type { FileDiff } from "./diff.ts";
import { contentId, type Entry, lstat, permissionsOf } from "./disk.ts";
import { Draft } from "./draft.ts";
import { invert, LaterEdit } from "./invert.ts";
import { asMoves, followingMovedFolders } from "./moves.ts";
import { withFoldersUnlocked } from "./read-only-folders.ts";
import type { RecordFolder } from "./record-folder.ts";
import {
	firstStepAfterOutsideEdit,
	makesOrRemovesFolder,
	matchesState,
	mismatches,
	movesFolder,
	type PathState,
	pathsOf,
	type Step,
	statesAfter,
	statesBefore,
} from "./steps.ts";
import { type Workspace, withTargets } from "./targets.ts";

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

export interface UndoPreview {
	/** What undoing does to each file, apart from those in conflict. */
	files: FileDiff[];
	/** The files that stay as they are, because a later edit is in the way. */
	conflicts: Conflict[];
	/** The versions of files that are saved for good before undo takes them away. */
	onlyCopies: Copy[];
}

export interface Undone extends UndoPreview {
	/** The undo's own record, from which it can be reversed. There is none if nothing had to change. */
	id: string | undefined;
	/** The files that this undo did not take back: they were in conflict, or already as before. */
	untouched: Set<string>;
	/** The folder that holds the `onlyCopies`. */
	rescuedTo: string | undefined;
}

/** `steps` are in the order in which they were performed. */
export function previewUndo(steps: StepToUndo[], cwd: string): UndoPreview {
	const { draft, conflicts, onlyCopies } = planUndo(followingMovedFolders(steps), cwd);
	return { files: describeDraft(draft, cwd), conflicts, onlyCopies };
}

/** Plans again, so that edits made since the preview are kept. Any conflict but the `accepted` ones stops it. */
export function commitUndo(
	recorded: StepToUndo[],
	cwd: string,
	workspace: Workspace,
	{ accepted = [], keepIn }: { accepted?: Conflict[]; keepIn?: RecordFolder } = {},
): Promise<Undone> {
	const steps = followingMovedFolders(recorded);
	return withTargets([...new Set(steps.flatMap(pathsOf))], workspace, undefined, () => {
		const { draft, conflicts, onlyCopies } = planUndo(steps, cwd);
		const acceptedPaths = new Set(accepted.map(({ path }) => path));
		const unexpected = conflicts.find(({ path }) => !acceptedPaths.has(path));
		if (unexpected) throw new UserError(unexpected.message, "Nothing was changed.");
		const files = describeDraft(draft, cwd);
		const reversal = withFoldersUnlocked(draft.steps);
		const rescuedTo = workspace.journal.rescue(onlyCopies);
		const id = reversal.length > 0 ? workspace.journal.commit(reversal, draft.check, keepIn) : undefined;
		return { id, files, conflicts, onlyCopies, rescuedTo, untouched: untouchedFiles(steps, reversal) };
	});
}

type Plan = { draft: Draft } & Omit<UndoPreview, "files">;

/** A command's move is recorded as a removal and a creation. If the file was edited since, it moves back as it is. */
function planUndo(steps: StepToUndo[], cwd: string): Plan {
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
				const mayBeOnlyCopy = step.mayBeOnlyCopy || notRestored.size > 0;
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
			if (isWholeCopy) addConflict(path, `holds what ${name(origin)} used to`);
		}
		if (conflicts.size === known)
			return { draft, conflicts: [...conflicts.values()], onlyCopies: [...onlyCopies.values()] };

		const isInConflict = (group: Step[]) => group.flatMap(pathsOf).some((path) => conflicts.has(path));
		for (const step of groups.filter(isInConflict).flat()) {
			const state = statesBefore([step]).get(step.path);
			if (state?.kind === "file") notRestored.set(contentId(state.bytes), step.path);
		}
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
function stepsToReverse(group: Step[], isOnDisk: IsOnDisk): Step[] {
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

function untouchedFiles(steps: Step[], reversal: Step[]): Set<string> {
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
