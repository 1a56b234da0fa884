/**
 * The patch engine applies Codex's `apply_patch` language to files: every section or none, also across a crash.
 * This file is its entry, and loads with the first patch.
 *
 * A patch is parsed, its files are held against other writers, the result is planned in memory and checked, a record is
 * flushed to the journal, and only then is the disk changed.
 *
 * - The tool: `tool.ts` (declaration and result), `entry.ts` (in the session), `standalone.ts`, `errors.ts`.
 * - Reading a patch: `parse.ts`, `paths.ts`.
 * - Placing hunks: `edit.ts` drives `locate.ts` and `search.ts` over `lines.ts`. `nearest.ts` explains a miss.
 *   `indent.ts` and `anchor-indent.ts` fit new lines between their `neighbours.ts`.
 * - Planning: `apply.ts` drives `targets.ts`, `lock.ts` and `plan.ts`, which fills a `draft.ts` with `rewrite.ts`
 *   splices.
 * - Writing: `journal.ts` runs `steps.ts` on `disk.ts`. `recovery.ts` rolls back.
 * - Stored data: `locations.ts`, `record.ts`, `record-folder.ts`, `excerpt.ts`, `private-rows.ts`, `subagents.ts`.
 * - Diffs: `diff.ts`, `compare.ts`, `line-edits.ts`, `describe.ts`, `path-pairs.ts`.
 * - Undo: `undo.ts` carries out an `undo-plan.ts`, which uses `step-groups.ts`, `moves.ts`, `invert.ts` and `merge.ts`.
 *   `describe-draft.ts` previews it, and `read-only-folders.ts` unlocks folders for it.
 */
import { withFileMutationQueue } from "@earendil-works/pi-coding-agent";
import { type ApplyOptions, applyPatch } from "./apply.ts";
import type { FileDiff } from "./diff.ts";
import { Journal } from "./journal.ts";
import { withPrivateRows } from "./private-rows.ts";
import { type Workspace, withTargets } from "./targets.ts";

export type Engine = ReturnType<typeof createEngine>;

export function createEngine(agentDir: string, undoFolder: string, reportRecovery: Workspace["reportRecovery"]) {
	const journal = new Journal(agentDir, undoFolder);
	const workspace: Workspace = { journal, queue: withFileMutationQueue, reportRecovery };
	let previous: Promise<unknown> = Promise.resolve();
	return {
		workspace,
		/** Patches run in the order of their calls, so that one may build on the one before it. */
		apply(patch: string, cwd: string, options: ApplyOptions) {
			const applied = previous.then(() => applyPatch(patch, cwd, workspace, options));
			previous = applied.catch(() => {});
			return applied;
		},
		/** Rolls back interrupted patches now. Each patch does so too before it starts. */
		recover: () => withTargets([], workspace, undefined, () => {}),
		withPrivateRows: (files: FileDiff[]) => withPrivateRows(files, journal.privateDiffs),
	};
}
