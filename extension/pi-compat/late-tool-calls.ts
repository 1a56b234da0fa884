/**
 * Lets a cell that has yielded go on calling tools while the model does something else.
 *
 * Assumes: a tool's `ctx.executeTool` still works after that tool has returned, even after the run has ended, and the
 * call still passes every `tool_call` and `tool_result` hook. Pi documents it only for a tool that is running.
 *
 * If that fails: the cell's call fails, and is never run in another way. An error that Pi returns reaches the cell as it
 * is. If Pi throws, the user is warned and the model is told how to avoid such calls.
 */
import type { ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../src/common/errors.ts";

export function executeToolAfterReturn(
	ctx: ExtensionToolContext,
	warnOnce: (text: string) => void,
): ExtensionToolContext["executeTool"] {
	return async (name, args, options) => {
		try {
			return await ctx.executeTool(name, args, options);
		} catch (error) {
			options?.signal?.throwIfAborted();
			warnOnce("This release of Pi does not let a cell call tools in the background.");
			throw new Error(
				`Pi refused ${name} because the cell had yielded: ${errorMessage(error)}\nRaise yield_time_ms so that the cell ends first.`,
			);
		}
	};
}
