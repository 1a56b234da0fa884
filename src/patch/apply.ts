/** Applies a patch: parse, hold the files, plan in memory, run the checks, then write everything or nothing. */
import { existsSync } from "node:fs";
import { isAbsolute, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { errorMessage } from "../common/errors.ts";
import { nativePath } from "../common/paths.ts";
import type { FileDiff } from "./diff.ts";
import { verificationFailure, writeFailure } from "./errors.ts";
import type { Journal } from "./journal.ts";
import { parsePatch } from "./parse.ts";
import { resolveLikeShell } from "./paths.ts";
import { type Plan, planPatch } from "./plan.ts";
import { withoutPrivateRows } from "./private-rows.ts";
import { pathsOf, type Step } from "./steps.ts";
import { type Workspace, withTargets } from "./targets.ts";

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

/** Is given the real path of each file before a patch reads or moves it. Refuses the patch by throwing. */
export type ReadCheck = (path: string) => void;

export interface ApplyOptions {
	signal?: AbortSignal;
	checks?: readonly PatchCheck[];
	readChecks?: readonly ReadCheck[];
}

export interface Applied extends PlannedPatch {
	/** The journal's record. A patch that changed no byte has none. */
	id: string | undefined;
	/** Codex's list of the files, then any notes. */
	summary: string;
	notes: string[];
}

const LETTERS = { add: "A", replace: "M", update: "M", move: "M", delete: "D" };

export async function applyPatch(
	text: string,
	cwd: string,
	workspace: Workspace,
	{ signal, checks = [], readChecks = [] }: ApplyOptions = {},
): Promise<Applied> {
	const sections = parsePatch(text);
	const spelled = sections.flatMap((section) =>
		section.kind === "update" && section.moveTo ? [section.path, section.moveTo] : section.path,
	);
	const beforeRead = (path: string) => {
		for (const check of readChecks) check(path);
	};
	/** What each check last saw. It sees the patch again only if that now does something else. */
	const checked = new Map<PatchCheck, PlannedPatch>();
	for (;;) {
		const attempt = await withTargets(resolvePaths(spelled, cwd), workspace, signal, (targets) => {
			const plan = planPatch(sections, cwd, targets, beforeRead);
			const steps = plan.files.length > 0 ? plan.draft.steps : [];
			const planned = { paths: [...new Set(steps.flatMap(pathsOf))], files: plan.files };
			for (const check of checks) {
				if (isDeepStrictEqual(checked.get(check), planned)) continue;
				checked.set(check, planned);
				const verdict = check(planned, signal);
				if (verdict) return { verdict };
			}
			const id = commit(steps, plan, workspace.journal);
			const files = id ? withoutPrivateRows(plan.files, id, workspace.journal.privateDiffs) : [];
			return { applied: { id, paths: planned.paths, files, notes: plan.notes, summary: summarise(plan) } };
		});
		if (attempt.applied) return attempt.applied;
		await attempt.verdict;
	}
}

/**
 * Refuses paths that depend on a working folder which is gone, because writing to them would make that folder again.
 */
function resolvePaths(spelled: string[], cwd: string): string[] {
	const cwdIsGone = !existsSync(cwd);
	const paths = spelled.map((path) => {
		const absolute = resolveLikeShell(cwd, path);
		if (!cwdIsGone || (isAbsolute(nativePath(path)) && !absolute.startsWith(cwd + sep))) return absolute;
		throw verificationFailure(
			`The working folder ${cwd} no longer exists: it was renamed or deleted. Give the file's absolute path in a folder that exists.`,
		);
	});
	return [...new Set(paths)];
}

function summarise({ files, notes }: Plan): string {
	const listed = [..."AMD"].flatMap((letter) =>
		files.filter((file) => LETTERS[file.action] === letter).map((file) => `${letter} ${file.path}`),
	);
	const heading = files.length > 0 ? "Success. Updated the following files:" : "Nothing changed.";
	return `${[heading, ...new Set(listed), ...notes.map((note) => `Note: ${note}`)].join("\n")}\n`;
}

function commit(steps: Step[], { draft }: Plan, journal: Journal): string | undefined {
	try {
		return steps.length > 0 ? journal.commit(steps, draft.check) : undefined;
	} catch (error) {
		throw writeFailure(errorMessage(error));
	}
}
