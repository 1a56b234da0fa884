import { explainError } from "../../src/common/errors.ts";
import { lazy } from "../../src/common/values.ts";
import type { PatchCheck } from "../../src/patch/apply.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import type { Journal } from "../../src/patch/journal.ts";
import { journalDir, listRecords } from "../../src/patch/pending.ts";
import { definePatchTool, PATCH_TOOL, PATCH_USAGE, type PatchOutcome, toOutcome } from "../../src/patch/tool.ts";
import type { Host } from "../host/host.ts";
import { registerNotice } from "../host/render.ts";
import type { RenderContext, RowState, RowView } from "../host/rows.ts";
import { offerPatchDisplay } from "./display.ts";
import { PATCH_ENTRY, type PatchEntry, UNDO_MESSAGE } from "./entries.ts";
import { drawPatch, patchRenderers } from "./render.ts";

export interface Patcher {
	/** Applies all of a patch or none, and keeps it for undo. Rejects with an error whose message is for the model. */
	apply(patch: string, cwd: string, signal?: AbortSignal): Promise<PatchOutcome>;
	/** Adds a check that every patch must pass after it is planned and before anything is written. */
	addCheck(check: PatchCheck): void;
	/**
	 * Draws a heading and the diffs. `files` is a result's `details.files`, or `previewPatch(text)` before there is one.
	 * Removed text that is kept out of the session appears only when the row's `context` is given.
	 */
	draw(files: FileDiff[], view: RowView & { state: RowState }, context?: RenderContext): string[];
}

export function registerPatch(host: Host): Patcher {
	const { pi } = host;
	const engine = lazy(async () => (await import("../../src/patch/engine.ts")).createEngine(host.agentDir));
	const renderers = patchRenderers(host.settings, offerPatchDisplay(pi));
	/** The first patch of the current run. */
	let run: string | undefined;
	const checks: PatchCheck[] = [];
	let registered: string | undefined;

	async function apply(patch: string, cwd: string, signal?: AbortSignal): Promise<PatchOutcome> {
		const applied = await (await engine()).apply(patch, cwd, signal, checks);
		if (applied.id && host.context()) {
			run ??= applied.id;
			pi.appendEntry<PatchEntry>(PATCH_ENTRY, { protocol: 1, id: applied.id, run });
		}
		return toOutcome(applied);
	}

	function registerTool(): void {
		const form = host.profile().tools.applyPatch || "custom";
		const draws = !host.settings().ui.deferApplyPatchRendering;
		if (registered === `${form} ${draws}`) return;
		registered = `${form} ${draws}`;
		const tool = definePatchTool(form, (patch, ctx, signal) => apply(patch, ctx.cwd, signal));
		pi.registerTool({ ...tool, ...(draws && renderers), defaultActive: false });
	}

	async function tend(work: (journal: Journal) => void): Promise<void> {
		try {
			work((await engine()).workspace.journal);
		} catch (error) {
			host.tell(`pi-codex could not tend its patch journal: ${explainError(error)}`, "warning");
		}
	}

	registerTool();
	host.onChange(registerTool);
	host.offerTool({ name: PATCH_TOOL, when: (profile) => profile.tools.applyPatch !== false, usage: PATCH_USAGE });
	registerNotice(pi, UNDO_MESSAGE, "Undone");
	host.addCommand({
		name: "undo",
		description: "Take back the last patch, or with run every patch of the last run",
		actions: ["run"],
		run: async (words, ctx) => (await import("./undo.ts")).undo(host, (await engine()).workspace, words, ctx),
	});

	pi.on("session_start", async () => {
		if (listRecords(journalDir(host.agentDir, "pending")).length === 0) return;
		await tend((journal) => {
			for (const report of journal.recover()) host.tell(report, "warning");
		});
	});
	pi.on("agent_settled", async () => {
		if (!run) return;
		run = undefined;
		await tend((journal) => journal.prune());
	});
	return { apply, addCheck: (check) => void checks.push(check), draw: drawPatch };
}
