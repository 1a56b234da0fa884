/** Lets steps add and remove entries in folders that their owner has made read-only, as package caches and builds do. */
import { dirname } from "node:path";
import { lstat, OWNER_MAY_WRITE, permissionsOf } from "./disk.ts";
import { movesFolder, pathsOf, type Step } from "./steps.ts";

/** Puts each step that needs it between two more, which make its folder writable and then read-only again. */
export function withFoldersUnlocked(steps: Step[]): Step[] {
	/** The modes that the steps so far have set. A new folder without a mode is writable. */
	const modes = new Map<string, number | undefined>();
	const modeOf = (folder: string) => {
		const stats = modes.has(folder) ? undefined : lstat(folder);
		return stats ? permissionsOf(stats) : modes.get(folder);
	};
	return steps.flatMap((step): Step[] => {
		if (step.op === "chmod") modes.set(step.path, step.newMode);
		if (step.op === "create" && step.entry.kind === "directory") modes.set(step.path, step.entry.mode);
		if (step.op === "chmod" || step.op === "write") return [step];
		const folders = new Set(pathsOf(step).map((path) => dirname(path)));
		// A folder that moves has its own `..` entry rewritten.
		if (movesFolder(step)) {
			folders.add(step.path);
			modes.set(step.to, modeOf(step.path));
		}
		const afterStep = (path: string) => (movesFolder(step) && path === step.path ? step.to : path);
		const locked = [...folders].flatMap((path) => {
			const mode = modeOf(path) ?? OWNER_MAY_WRITE;
			return mode & OWNER_MAY_WRITE ? [] : { path, mode, writable: mode | OWNER_MAY_WRITE };
		});
		return [
			...locked.map(({ path, mode, writable }): Step => ({ op: "chmod", path, oldMode: mode, newMode: writable })),
			step,
			...locked.map(
				({ path, mode, writable }): Step => ({ op: "chmod", path: afterStep(path), oldMode: writable, newMode: mode }),
			),
		];
	});
}
