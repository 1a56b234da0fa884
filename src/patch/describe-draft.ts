/** What a planned undo does to each file, however many steps that takes. */
import { describeChanges, describeMove, namerFor, withoutImpliedFolders } from "./describe.ts";
import type { FileDiff } from "./diff.ts";
import type { Draft } from "./draft.ts";
import { pathAfter } from "./moves.ts";
import { movesFolder, pathsOf } from "./steps.ts";

export function describeDraft(draft: Draft, cwd: string): FileDiff[] {
	const name = namerFor(cwd);
	const steps = draft.steps;
	const folderMoves = steps.filter(movesFolder);
	const finalName = (path: string) => name(draft.read(path) ? pathAfter(folderMoves, path) : path);
	/** For each path that a step has filled, the one on the disk from which its entry came. */
	const origins = new Map<string, string | undefined>();
	for (const step of steps) {
		if ("to" in step) origins.set(step.to, origins.has(step.path) ? origins.get(step.path) : step.path);
		if (step.op !== "write" && step.op !== "chmod") origins.set(step.path, undefined);
	}
	const moved = new Map([...origins].flatMap(([path, from]) => (from && from !== path ? [[path, from] as const] : [])));
	const sources = new Set(moved.values());
	const moves = [...moved].map(([path, from]) =>
		describeMove(name(from), { name: finalName(path), old: draft.original(from), next: draft.read(path) }),
	);
	const others = [...new Set(steps.flatMap(pathsOf))].map((path) => ({
		name: finalName(path),
		old: sources.has(path) ? undefined : draft.original(path),
		next: moved.has(path) ? undefined : draft.read(path),
	}));
	return withoutImpliedFolders([...moves, ...describeChanges(others)]);
}
