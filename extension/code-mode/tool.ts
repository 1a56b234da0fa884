/** A member of `tools`, whatever it comes from. */
import type { ToolDefinition, ToolNamespace } from "@earendil-works/pi-coding-agent";
import type { ToolResult } from "../../src/api/internal/cell-tools.ts";

export interface CellTool {
	name: string;
	/** The whole contract, for `ALL_TOOLS`. */
	help: string;
	/** Its line in the inventory. Unset for our own tools, which the description of `exec` always names. */
	line?: string;
	namespace?: ToolNamespace;
	/** A cell that names the tool runs this long before it yields. */
	yieldMs?: number;
	/** Whether a result with `terminate` ends the run. */
	terminates?: boolean;
	/** Whether the cell must not yield during this call. */
	holds?(input: unknown): boolean;

	/** Every call goes through Pi, as a call of this tool, so that its permission hooks see it. */
	piName: string;
	/** For a tool that Pi does not have: what a stand-in of that name runs. */
	standIn?: Pick<ToolDefinition, "execute" | "executionMode">;
	/** Pi's arguments. Throws when the input is of the wrong kind. */
	prepare(input: unknown): unknown;
	/** What completion hooks get, for a tool whose Pi result is only a wrapper of ours. */
	observed?(result: ToolResult, isError: boolean): unknown;
	/** What the call resolves to. Throws when it failed. */
	value(result: ToolResult, isError: boolean): unknown;
}
