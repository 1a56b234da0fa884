/** Applies a patch: parse, hold the files, plan in memory, then write everything or nothing. */
import { resolve } from "node:path";
import { errorMessage } from "../common/errors.ts";
import type { FileDiff } from "./diff.ts";
import type { Draft } from "./draft.ts";
import { unwritten } from "./errors.ts";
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
		const { draft, files, notes } = planPatch(sections, cwd, targets);
		const id = commit(draft, journal);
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

function commit({ steps, check }: Draft, journal: Journal): string | undefined {
	try {
		return steps.length > 0 ? journal.commit(steps, check) : undefined;
	} catch (error) {
		throw unwritten(errorMessage(error));
	}
}
