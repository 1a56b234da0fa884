/**
 * The few things that a patch does to a disk, and how each is taken back. Files are rewritten in place and moved by
 * rename, so that their owner, mode, attributes and hard links stay. All calls are synchronous: nothing else in the
 * process sees half a patch.
 */
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import {
	changeMode,
	create,
	type Entry,
	lazyFile,
	lstat,
	move,
	OWNER_MAY_WRITE,
	overwrite,
	permissionsOf,
	readEntry,
	removeEmptyFolder,
	sameEntry,
	unlink,
} from "./disk.ts";
import type { Excerpt } from "./excerpt.ts";
import { rewriteOf, rewritten } from "./rewrite.ts";

/** Paths are absolute and have no links among their folders. */
export type Step =
	| ({ op: "write"; path: string } & Excerpt)
	| { op: "create" | "remove"; path: string; entry: Entry }
	/**
	 * A file has an `entry`, its copy, only when it is small and other steps reuse one of the two names. A link or a folder always has
	 * one, and a folder moves with all that is in it.
	 */
	| { op: "rename"; path: string; to: string; entry?: Entry }
	/** A rename between two spellings that the file system takes for one name, such as `Button.tsx` and `button.tsx`. */
	| { op: "respell"; path: string; to: string }
	| { op: "chmod"; path: string; oldMode: number; newMode: number };

/** What steps tell about a path at one moment. `undefined` means that nothing is there. */
export type PathState = Entry | { kind: "some file" } | undefined;

const SOME_FILE = { kind: "some file" } as const;

export function pathsOf(step: Step): string[] {
	return "to" in step ? [step.path, step.to] : [step.path];
}

export function movesFolder(step: Step): step is Extract<Step, { op: "rename" }> {
	return step.op === "rename" && step.entry?.kind === "directory";
}

export function makesOrRemovesFolder(step: Step): boolean {
	return (step.op === "create" || step.op === "remove") && step.entry.kind === "directory";
}

export function matchesState(entry: Entry | undefined, state: PathState): boolean {
	return state?.kind === "some file" ? entry?.kind === "file" : sameEntry(entry, state);
}

/** What each path held before the first step. Changes of mode and of spelling are left out. */
export function statesBefore(steps: Step[]): Map<string, PathState> {
	const states = new Map<string, PathState>();
	for (const step of steps.toReversed()) {
		if (step.op === "write") states.set(step.path, { kind: "file", bytes: step.before });
		else if (step.op === "create") states.set(step.path, undefined);
		else if (step.op === "remove") states.set(step.path, step.entry);
		else if (step.op === "rename") states.set(step.to, undefined).set(step.path, step.entry ?? SOME_FILE);
	}
	return states;
}

/** What each path holds after the last step. Changes of mode and of spelling are left out. */
export function statesAfter(steps: Step[]): Map<string, PathState> {
	const states = new Map<string, PathState>();
	for (const step of steps) {
		if (step.op === "write") {
			const file = lazyFile(() => rewritten(step), undefined);
			states.set(step.path, file);
		} else if (step.op === "create") states.set(step.path, step.entry);
		else if (step.op === "remove") states.set(step.path, undefined);
		else if (step.op === "rename") states.set(step.path, undefined).set(step.to, step.entry ?? SOME_FILE);
	}
	return states;
}

/**
 * For steps on one file: the index of the first that did not find the file as the step before had left it, which means
 * that someone else edited it in between. It is -1 if there is none.
 */
export function firstStepAfterOutsideEdit(steps: Step[]): number {
	const left = new Map<string, PathState>();
	return steps.findIndex((step) => {
		const found = statesBefore([step]).get(step.path);
		const previous = left.get(step.path);
		const isComparable = step.op !== "chmod" && left.has(step.path) && previous?.kind !== "some file";
		for (const [path, state] of statesAfter([step])) left.set(path, state);
		return isComparable && !matchesState(previous as Entry | undefined, found);
	});
}

/** Where a removed file waits until the last step has succeeded, so that a failure can bring the same file back. */
export function asidePath(path: string, id: string, index: number): string {
	return join(dirname(path), `.pi-codex-${id}-${index}`);
}

/** Runs the steps, and tells `starting` of each before it runs. */
export function perform(steps: Step[], id: string, starting: (step: Step) => void): void {
	const setAside: string[] = [];
	const deleteSetAside = () => {
		for (const path of setAside.splice(0)) unlink(path);
	};
	for (const [index, step] of steps.entries()) {
		starting(step);
		if (step.op === "write") overwrite(step.path, step);
		else if (step.op === "chmod") {
			// Nothing can be deleted from a folder once it is read-only.
			if (!(step.newMode & OWNER_MAY_WRITE)) deleteSetAside();
			changeMode(step.path, step.newMode);
		} else if (step.op === "create") create(step.path, step.entry);
		else if (step.op === "rename") {
			// What waits in a folder would move with it.
			if (movesFolder(step)) deleteSetAside();
			move(step.path, step.to);
		} else if (step.op === "respell") respell(step.path, step.to, asidePath(step.path, id, index));
		else if (step.entry.kind === "directory") {
			deleteSetAside();
			removeEmptyFolder(step.path);
		} else {
			const aside = asidePath(step.path, id, index);
			move(step.path, aside);
			setAside.push(aside);
		}
	}
	deleteSetAside();
}

/** It goes by way of a third name, because some systems do nothing when asked to rename a file to itself. */
function respell(from: string, to: string, aside: string): void {
	if (!lstat(aside)) move(from, aside);
	move(aside, to);
	if (lstat(aside)) throw new Error("The file system did not take the new spelling of the name.");
}

/** Whether `current` is one of two versions, or what writes of one over the other leave when they are cut short. */
function isBetween(current: Buffer, a: Buffer, b: Buffer): boolean {
	if (current.equals(a) || current.equals(b)) return true;
	return (
		current.length >= Math.min(a.length, b.length) && current.every((byte, at) => byte === a[at] || byte === b[at])
	);
}

/** Removes an entry that we created, also in part, unless someone has changed it. */
function removeIfOurs(path: string, entry: Entry | undefined): void {
	const current = readEntry(path);
	if (current?.kind === "directory") {
		if (entry?.kind === "directory" && readdirSync(path).length === 0) removeEmptyFolder(path);
	} else if (current?.kind === "file" && entry?.kind === "file") {
		if (isBetween(current.bytes, Buffer.alloc(0), entry.bytes)) unlink(path);
	} else if (current && sameEntry(current, entry)) unlink(path);
}

function takeBackRename({ path, to, entry }: Extract<Step, { op: "rename" }>): void {
	const [source, destination] = [lstat(path), lstat(to)];
	if (source) {
		// Both names exist after a copy to another device that was cut short.
		if (entry || source.dev !== destination?.dev) removeIfOurs(to, entry ?? readEntry(path));
	} else if (!destination) {
		if (entry && entry.kind !== "directory") create(path, entry);
	} else if (!entry || sameEntry(readEntry(to), entry)) move(to, path);
}

function takeBack(step: Step, aside: string): void {
	const { path } = step;
	if (step.op === "create") removeIfOurs(path, step.entry);
	else if (step.op === "rename") takeBackRename(step);
	else if (step.op === "respell") respell(step.to, path, aside);
	else if (step.op === "chmod") {
		const stats = lstat(path);
		if (stats && permissionsOf(stats) === step.newMode) changeMode(path, step.oldMode);
	} else if (step.op === "write") {
		const current = readEntry(path);
		if (current?.kind !== "file" || current.bytes.equals(step.before)) return;
		if (isBetween(current.bytes, step.before, rewritten(step))) overwrite(path, rewriteOf(current.bytes, step.before));
	} else if (lstat(aside)) {
		if (lstat(path)) unlink(aside);
		else move(aside, path);
	} else if (!lstat(path)) create(path, step.entry);
}

function attempt<T>(operation: () => T): T | undefined {
	try {
		return operation();
	} catch {
		return undefined;
	}
}

/** The paths that are not in the given states on the disk, with the state that each should have. */
export function mismatches(
	states: Map<string, PathState>,
	read: (path: string) => Entry | undefined = readEntry,
): [path: string, state: PathState][] {
	return [...states].filter(([path, state]) => !attempt(() => matchesState(read(path), state)));
}

/**
 * Takes back steps that ran wholly, partly or not at all. Returns the paths that are not as they were, with what they
 * held.
 */
export function revert(steps: Step[], id: string): [path: string, original: PathState][] {
	// A failure shows in the comparison below, and must not stop the other files from coming back.
	for (const [index, step] of [...steps.entries()].reverse())
		attempt(() => takeBack(step, asidePath(step.path, id, index)));
	return mismatches(statesBefore(steps));
}
