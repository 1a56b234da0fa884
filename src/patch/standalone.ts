/** `apply_patch` for an extension or an embedding host that registers it itself. */
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";
import { isApplyPatchToolDetails } from "../api/apply-patch-display.ts";
import { lazy } from "../common/values.ts";
import { definePatchTool, PATCH_TOOL, type PatchTool, toOutcome } from "./tool.ts";

/** A function tool. It journals like pi-codex's own, and rolls back interrupted patches on its first call. */
export function createApplyPatchTool(): PatchTool {
	const engine = lazy(async () => {
		const created = (await import("./engine.ts")).createEngine(getAgentDir());
		created.workspace.journal.recover();
		created.workspace.journal.prune();
		return created;
	});
	return definePatchTool("function", async (patch, ctx, signal) =>
		toOutcome(await (await engine()).apply(patch, ctx.cwd, signal)),
	);
}

/** Marks a result that reports a partly applied patch as an error. Only other implementations produce one. */
export function registerApplyPatchResultEvent(pi: ExtensionAPI): void {
	pi.on("tool_result", ({ toolName, details }) =>
		toolName === PATCH_TOOL && isApplyPatchToolDetails(details) && details.status !== "success"
			? { isError: true }
			: undefined,
	);
}
