/** Takes recorded steps back, keeping what was edited since. Like a patch, it writes everything or nothing. */
import { UserError } from "../common/errors.ts";
import { describeDraft } from "./describe-draft.ts";
import type { FileDiff } from "./diff.ts";
import { followingMovedFolders } from "./moves.ts";
import { withFoldersUnlocked } from "./read-only-folders.ts";
import type { RecordFolder } from "./record-folder.ts";
import { untouchedFiles } from "./step-groups.ts";
import { pathsOf } from "./steps.ts";
import { type Workspace, withTargets } from "./targets.ts";
import { type Conflict, type Plan, planUndo, type StepToUndo } from "./undo-plan.ts";

export interface UndoPreview extends Omit<Plan, "draft"> {
	/** What undoing does to each file, apart from those in conflict. */
	files: FileDiff[];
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
