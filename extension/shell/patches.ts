/** Patches that arrive through the shell go to the `apply_patch` tool, so that guards, displays and undo see them. */

import type { ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { resultText } from "../../src/common/text.ts";
import type { FileDiff } from "../../src/patch/diff.ts";
import { PATCH_TOOL } from "../../src/patch/tool.ts";
import { rebasePatch } from "../../src/shell/patch-command.ts";
import type { Guards } from "../guards/index.ts";
import type { Patcher } from "../patch/index.ts";

/** The call on whose behalf a patch is applied. */
export interface PatchCaller {
	ctx: ExtensionToolContext;
	signal: AbortSignal | undefined;
	/** The call's details, to which the diff of each patch is added. */
	details: { files?: FileDiff[] };
}

export function createShellPatches(patcher: Patcher, guards: Guards) {
	const callers = new Map<number, PatchCaller>();
	let latestContext: ExtensionToolContext | undefined;

	/** Resolves to the tool's result, and to the summary in it, which is what the program prints. */
	async function apply(patch: string, cwd: string, { ctx, signal, details }: PatchCaller) {
		const input = rebasePatch(patch, cwd, ctx.cwd);
		const { files, ...applied } = await (ctx.tools.some((tool) => tool.name === PATCH_TOOL)
			? applyThroughTool()
			: applyDirectly());
		details.files = [...(details.files ?? []), ...files];
		return applied;

		async function applyThroughTool(): Promise<{ text: string; summary: string; files: FileDiff[] }> {
			const { result, isError } = await ctx.executeTool(PATCH_TOOL, { input }, { signal });
			const text = resultText(result);
			if (isError) throw new Error(text);
			const { summary, files = [] } = result.details ?? {};
			// Another extension's hook may have rewritten the text, and then that is all the command may see.
			return { text, summary: summary && text.endsWith(summary) ? summary : text, files };
		}

		/** For a profile that does not declare the tool. */
		async function applyDirectly() {
			const reviewed = await guards.reviewPatch(input);
			const { text, structured, details } = await patcher.apply(reviewed, ctx.cwd, signal);
			return { text, summary: structured.summary, files: details.files };
		}
	}

	/** Answers the `apply_patch` program, which the command with this id has run. */
	async function applyForProgram(patch: string, cwd: string, command: number): Promise<string> {
		// A command in the background has no call waiting for it. It borrows the last call's context, but not its signal.
		const caller =
			callers.get(command) ??
			(latestContext && { ctx: latestContext, signal: new AbortController().signal, details: {} });
		if (!caller) throw new Error("apply_patch: no command is running");
		return (await apply(patch, cwd, caller)).summary;
	}

	return {
		apply,
		applyForProgram,
		/** While `work` runs, the patches that this command makes are applied for `caller` and shown in its row. */
		async applyForCallerDuring<T>(command: number, caller: PatchCaller, work: () => Promise<T>): Promise<T> {
			latestContext = caller.ctx;
			callers.set(command, caller);
			try {
				return await work();
			} finally {
				callers.delete(command);
			}
		},
	};
}
