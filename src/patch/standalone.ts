/** `apply_patch` for an extension or an embedding host that registers it itself. */
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { isApplyPatchToolDetails } from "../api/apply-patch-display.ts";
import type { Engine } from "./engine.ts";
import { openUndoFolder } from "./locations.ts";
import { definePatchTool, PATCH_TOOL, type PatchTool, toOutcome } from "./tool.ts";

/** A function tool. It journals like pi-codex's own, and rolls back interrupted patches before it applies one. */
export function createApplyPatchTool(): PatchTool {
	let engine: Promise<Engine> | undefined;
	return definePatchTool("function", async (patch, ctx, signal) => {
		engine ??= startEngine(ctx);
		return toOutcome(await (await engine).apply(patch, ctx.cwd, { signal }));
	});
}

async function startEngine({ ui, sessionManager }: ExtensionContext): Promise<Engine> {
	const { createEngine } = await import("./engine.ts");
	const undoFolder = openUndoFolder(getAgentDir(), sessionManager.getSessionFile() !== undefined);
	const engine = createEngine(getAgentDir(), undoFolder.path, (report) => ui.notify(report, "warning"));
	await engine.workspace.journal.prune();
	return engine;
}

/** Marks a result that reports a partly applied patch as an error. Only other implementations produce one. */
export function registerApplyPatchResultEvent(pi: ExtensionAPI): void {
	pi.on("tool_result", ({ toolName, details }) =>
		toolName === PATCH_TOOL && isApplyPatchToolDetails(details) && details.status !== "success"
			? { isError: true }
			: undefined,
	);
}
