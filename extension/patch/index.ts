/** Registers `apply_patch`, and offers patching and its drawing to other features. The engine loads on first use. */
import { explainError } from "../../src/common/errors.ts";
import { lazy } from "../../src/common/values.ts";
import type { Applied, PatchCheck, ReadCheck } from "../../src/patch/apply.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { PATCH_ENTRY, type PatchEntry } from "../../src/patch/entry.ts";
import { journalDir, listFolder, removeAbandonedUndoFolders } from "../../src/patch/locations.ts";
import type { Workspace } from "../../src/patch/targets.ts";
import { definePatchTool, PATCH_TOOL, PATCH_USAGE, type PatchOutcome, toOutcome } from "../../src/patch/tool.ts";
import type { Host } from "../host/host.ts";
import type { RenderContext } from "../host/rows.ts";
import { createPrivateRowLoader } from "../pi-compat/screen-only-rows.ts";
import { offerPatchDisplay } from "./display.ts";
import { drawPatch, type PatchView, patchRenderers } from "./render.ts";
import { trackUndoFolder } from "./undo-folder.ts";

export interface Patcher {
	/** Applies all of a patch or none, and keeps it for undo. Rejects with an error whose message is for the model. */
	apply(patch: string, cwd: string, signal?: AbortSignal): Promise<PatchOutcome>;
	/** Adds a check that each file must pass before a patch reads it, and so before an error could quote it. */
	addReadCheck(check: ReadCheck): void;
	/** Adds a check that every patch must pass after it is planned and before anything is written. */
	addCheck(check: PatchCheck): void;
	/**
	 * Draws a heading and the diffs. `files` is a result's `details.files`, or `previewPatch(text)` before there is one.
	 * Removed text that is kept out of the session appears only when the row's `context` is given.
	 */
	draw(files: FileDiff[], view: PatchView, context?: RenderContext): string[];

	/** Runs after each patch that changed a file. */
	onApplied(listener: (patch: Applied & { id: string }) => void): void;
	/** Names the run that is going on, or the last one. Session entries of one run carry the same id. */
	runId(): string;
	/** The journal and the file queues, for undo. */
	workspace(): Promise<Workspace>;
	/** The folder for this session's undo data. */
	undoFolder(): string;
	/** Runs when the session ends, before the undo folder of an unsaved session is deleted. */
	beforeClose(listener: () => Promise<void>): void;
}

export function registerPatch(host: Host): Patcher {
	const { pi } = host;
	const undoFolder = trackUndoFolder(host);
	const engine = lazy(async () => {
		const { createEngine } = await import("../../src/patch/engine.ts");
		return createEngine(host.agentDir, undoFolder.path(), host.warnOnce);
	});
	const checks: PatchCheck[] = [];
	const readChecks: ReadCheck[] = [];
	const listeners: Parameters<Patcher["onApplied"]>[0][] = [];
	let run: string | undefined;
	let runHasSettled = true;
	let needsPruning = false;
	let registeredAs: string | undefined;

	const withPrivateRows = createPrivateRowLoader(host, async (files) => (await engine()).withPrivateRows(files));
	const draw: Patcher["draw"] = (files, view, context) => drawPatch(withPrivateRows(files, context), view);
	const renderers = patchRenderers(host.settings, draw, offerPatchDisplay(pi));

	function runId(): string {
		run ??= crypto.randomUUID().slice(0, 13);
		return run;
	}

	async function apply(patch: string, cwd: string, signal?: AbortSignal): Promise<PatchOutcome> {
		const applied = await (await engine()).apply(patch, cwd, { signal, checks, readChecks });
		const { id } = applied;
		if (id && host.context()) {
			needsPruning = true;
			pi.appendEntry<PatchEntry>(PATCH_ENTRY, { protocol: 1, id, run: runId() });
			for (const listener of listeners) listener({ ...applied, id });
		}
		return toOutcome(applied);
	}

	function registerTool(): void {
		const form = host.profile().tools.applyPatch || "custom";
		const draws = !host.settings().ui.deferApplyPatchRendering;
		if (registeredAs === `${form} ${draws}`) return;
		registeredAs = `${form} ${draws}`;
		const tool = definePatchTool(form, (patch, ctx, signal) => apply(patch, ctx.cwd, signal));
		pi.registerTool({ ...tool, ...(draws && renderers), defaultActive: false });
	}

	function warnOfJournal(error: unknown): void {
		host.warnOnce(`The patch journal could not be cleaned up: ${explainError(error)}`);
	}

	async function cleanUpAfterCrashes(): Promise<void> {
		removeAbandonedUndoFolders(host.agentDir);
		if (listFolder(journalDir(host.agentDir, "pending")).length > 0) await (await engine()).recover();
	}

	registerTool();
	host.onChange(registerTool);
	host.offerTool({ name: PATCH_TOOL, when: (profile) => profile.tools.applyPatch !== false, usage: PATCH_USAGE });

	pi.on("session_start", () => cleanUpAfterCrashes().catch(warnOfJournal));
	// Pi starts the agent again within one run, for a retry or after a compaction.
	pi.on("agent_start", () => {
		if (runHasSettled) run = undefined;
		runHasSettled = false;
	});
	pi.on("agent_settled", async () => {
		runHasSettled = true;
		if (needsPruning) await (await engine()).workspace.journal.prune().catch(warnOfJournal);
		needsPruning = false;
	});

	return {
		apply,
		addReadCheck: (check) => void readChecks.push(check),
		addCheck: (check) => void checks.push(check),
		draw,
		onApplied: (listener) => void listeners.push(listener),
		runId,
		workspace: async () => (await engine()).workspace,
		undoFolder: undoFolder.path,
		beforeClose: undoFolder.beforeClose,
	};
}
