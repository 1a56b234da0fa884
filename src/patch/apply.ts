/** Applies a patch: parse, hold the files, plan in memory, then write everything or nothing. */
import { resolve } from "node:path";
import type { FileDiff } from "./diff.ts";
import type { Journal } from "./journal.ts";
import { parsePatch } from "./parse.ts";
import { planPatch } from "./plan.ts";
import { type FileQueue, refuseAliases, withTargets } from "./targets.ts";

export interface Workspace {
	journal: Journal;
	queue: FileQueue;
}

export interface Applied {
	/** The journal's record. A patch that changed no byte has none. */
	id: string | undefined;
	/** Codex's list of the files, then any notes. */
	summary: string;
	files: FileDiff[];
}

const LETTERS = { add: "A", replace: "M", update: "M", move: "M", delete: "D" };

export async function applyPatch(
	text: string,
	cwd: string,
	{ journal, queue }: Workspace,
	signal?: AbortSignal,
): Promise<Applied> {
	const sections = parsePatch(text);
	const spelled = sections.flatMap((section) =>
		section.kind === "update" && section.moveTo ? [section.path, section.moveTo] : section.path,
	);
	return withTargets([...new Set(spelled.map((path) => resolve(cwd, path)))], queue, signal, (targets) => {
		refuseAliases(targets);
		const { steps, files, notes } = planPatch(sections, cwd, targets);
		const id = steps.length > 0 ? journal.commit(steps) : undefined;
		const listed = [..."AMD"].flatMap((letter) =>
			files.filter((file) => LETTERS[file.action] === letter).map((file) => `${letter} ${file.path}`),
		);
		const lines = [
			"Success. Updated the following files:",
			...new Set(listed),
			...notes.map((note) => `Note: ${note}`),
		];
		return { id, summary: `${lines.join("\n")}\n`, files };
	});
}
