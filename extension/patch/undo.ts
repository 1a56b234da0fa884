/** `/codex undo [run] [yes]`. */
import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";
import { plural } from "../../src/common/text.ts";
import { isRecord } from "../../src/common/values.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { PATCH_ENTRY, type PatchEntry } from "../../src/patch/entry.ts";
import type { Workspace } from "../../src/patch/targets.ts";
import { commitUndo, previewUndo } from "../../src/patch/undo.ts";
import type { Host } from "../host/host.ts";
import { drawPatch } from "./render.ts";

const OUTCOMES = { add: "restored", replace: "reverted", update: "reverted", move: "moved back", delete: "removed" };

export async function undo(
	host: Host,
	workspace: Workspace,
	words: string[],
	ctx: ExtensionCommandContext,
): Promise<void> {
	const unknown = words.find((word) => word !== "run" && word !== "yes");
	if (unknown) throw new UserError(`/codex undo does not take "${unknown}".`, "Use /codex undo [run] [yes].");
	requireIdle(ctx);
	const ids = choosePatches(ctx, workspace, words.includes("run"));
	const what = ids.length === 1 ? "the last patch" : `the last ${ids.length} patches`;
	const steps = ids.flatMap((id) => {
		const kept = workspace.journal.done.readSteps(id);
		if (!kept) throw new UserError("That patch is no longer in the undo journal, which keeps 14 days and 256 MiB.");
		return kept;
	});
	const prepared = previewUndo(steps, ctx.cwd);
	if (prepared.conflicts[0]) throw new UserError(prepared.conflicts[0].message, "Nothing was changed.");

	showDiff(host, prepared.files, ctx);
	if (!words.includes("yes")) {
		if (!ctx.hasUI) return host.tell(`To undo ${what}, run /codex undo ${[...words, "yes"].join(" ")}`);
		const question = `This changes ${plural(prepared.files.length, "file")} as shown.`;
		if (!(await ctx.ui.confirm(`Undo ${what}?`, question))) return;
		requireIdle(ctx);
	}

	const undone = await commitUndo(steps, ctx.cwd, workspace);
	for (const id of ids) workspace.journal.done.write(id, "");
	const changes = undone.files.map(
		({ action, path, from }) => `${path} (${OUTCOMES[action]}${from ? ` from ${from}` : ""})`,
	);
	const report = `${what}: ${changes.join(", ") || "the files were already as before"}.`;
	const content = `The user undid ${report} Read these files again before you edit them, and do not redo the change unasked.`;
	host.pi.sendMessage(asDeveloperMessage({ customType: "pi-codex-undo", content, display: true }), {
		triggerTurn: false,
	});
	if (ctx.mode !== "tui") host.tell(`Undid ${report}`);
}

function requireIdle(ctx: ExtensionCommandContext): void {
	if (!ctx.isIdle()) throw new UserError("The agent is still working.", "Wait for it or stop it, then undo.");
}

/** Files do not follow the session tree, so the last patch is the last one on any branch. */
function choosePatches(ctx: ExtensionCommandContext, { journal }: Workspace, wholeRun: boolean): string[] {
	const patches = ctx.sessionManager
		.getEntries()
		.flatMap((entry) => (entry.type === "custom" && entry.customType === PATCH_ENTRY ? [entry.data] : []))
		.filter((data): data is PatchEntry => isRecord(data) && data.protocol === 1 && typeof data.id === "string");
	const stands = ({ id }: PatchEntry) => journal.done.read(id)?.length !== 0;
	const last = patches.findLast(stands);
	if (!last) throw new UserError("This session has no patch to undo.");
	const chosen = wholeRun ? patches.filter((patch) => patch.run === last.run && stands(patch)) : [last];
	// Tree storage repeats the latest entry on each new branch.
	return [...new Set(chosen.map(({ id }) => id))];
}

function showDiff(host: Host, files: FileDiff[], ctx: ExtensionCommandContext): void {
	if (ctx.mode === "tui") {
		const width = (process.stdout.columns || 80) - 4;
		const view = { state: "undo", expanded: true, width, theme: ctx.ui.theme, settings: host.settings() } as const;
		ctx.ui.notify(drawPatch(files, view).join("\n"));
		return;
	}
	const rows = files.flatMap(({ action, path, from, rows }) => [
		`${action} ${from ? `${from} -> ` : ""}${path}`,
		...rows.map((row) => (row[0] === "@" ? "@@" : row)),
	]);
	host.tell(["Undo makes these changes:", ...rows].join("\n"));
}
