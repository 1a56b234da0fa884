/** Applies a patch: parse, hold the files, plan in memory, then write everything or nothing. */
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { errorMessage } from "../common/errors.ts";
import type { FileDiff } from "./diff.ts";
import type { Draft } from "./draft.ts";
import { unwritten } from "./errors.ts";
import type { Journal } from "./journal.ts";
import { parsePatch } from "./parse.ts";
import { type Plan, planPatch } from "./plan.ts";
import { originals } from "./steps.ts";
import { type FileQueue, refuseAliases, withTargets } from "./targets.ts";

/** A patch that is ready to be written. */
export interface PlannedPatch {
	/** Every file, link and new folder that it writes, creates or removes: absolute, with links resolved. */
	paths: string[];
	files: FileDiff[];
}

/**
 * Refuses a patch by throwing an error whose message is for the model. A check that has nothing to wait for should not
 * return a promise: while one is pending the files are released, so the patch has to be planned a second time.
 */
export type PatchCheck = (patch: PlannedPatch, signal: AbortSignal | undefined) => void | Promise<void>;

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
	notes: string[];
}

const LETTERS = { add: "A", replace: "M", update: "M", move: "M", delete: "D" };

export async function applyPatch(
	text: string,
	cwd: string,
	{ journal, queue }: Workspace,
	signal?: AbortSignal,
	checks: readonly PatchCheck[] = [],
): Promise<Applied> {
	const sections = parsePatch(text);
	const spelled = sections.flatMap((section) =>
		section.kind === "update" && section.moveTo ? [section.path, section.moveTo] : section.path,
	);
	const paths = [...new Set(spelled.map((path) => resolve(cwd, path)))];
	/** What each check last saw. It sees a patch again only if that now does something else. */
	const checked = new Map<PatchCheck, PlannedPatch>();
	for (;;) {
		const attempt = await withTargets(paths, queue, signal, (targets) => {
			refuseAliases(targets);
			const plan = planPatch(sections, cwd, targets);
			const planned = { paths: [...originals(plan.draft.steps).keys()], files: plan.files };
			for (const check of checks) {
				if (isDeepStrictEqual(checked.get(check), planned)) continue;
				checked.set(check, planned);
				const verdict = check(planned, signal);
				if (verdict) return { verdict };
			}
			return { applied: { id: commit(plan.draft, journal), summary: summarise(plan), ...plan } };
		});
		if (attempt.applied) return attempt.applied;
		await attempt.verdict;
	}
}

function summarise({ files, notes }: Plan): string {
	const listed = [..."AMD"].flatMap((letter) =>
		files.filter((file) => LETTERS[file.action] === letter).map((file) => `${letter} ${file.path}`),
	);
	const lines = ["Success. Updated the following files:", ...new Set(listed), ...notes.map((note) => `Note: ${note}`)];
	return `${lines.join("\n")}\n`;
}

function commit({ steps, check }: Draft, journal: Journal): string | undefined {
	try {
		return steps.length > 0 ? journal.commit(steps, check) : undefined;
	} catch (error) {
		throw unwritten(errorMessage(error));
	}
}
