/** A member of a cell's `tools` object, whatever it comes from. */
import type { ToolDefinition, ToolNamespace } from "@earendil-works/pi-coding-agent";
import type { ToolResult } from "../api/internal/cell-tools.ts";

export interface CellTool {
	name: string;
	/** Its full description and signature, for `ALL_TOOLS`. */
	help: string;
	/** Its line in the inventory. Unset for our own tools, which the description of `exec` always names. */
	line?: string;
	namespace?: ToolNamespace;
	/** A cell that names the tool runs this long before it yields. */
	yieldMs?: number;
	/** Whether a result with `terminate` ends the run. */
	terminates?: boolean;
	/** Whether the cell must not yield during this call. */
	blocksYield?(input: unknown): boolean;

	/** The Pi tool that a call runs as. Every call goes through Pi, so that its permission hooks see it. */
	piName: string;
	/** For a tool that Pi does not have: we register a proxy tool under `piName`, which runs this. */
	proxy?: Pick<ToolDefinition, "execute" | "executionMode">;
	/** Turns the cell's input into the Pi tool's arguments. Throws when the input is of the wrong kind. */
	prepare(input: unknown): unknown;
	/** What completion hooks get in place of Pi's result, when that result is only the proxy's wrapping. */
	observed?(result: ToolResult, isError: boolean): unknown;
	/** What the call resolves to in the cell. Throws when it failed. */
	value(result: ToolResult, isError: boolean): unknown;
}

/** By name. */
export type CellTools = Map<string, CellTool>;

const MCP_RESOURCE_TOOLS = ["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];

export function isMcpTool(name: string, namespace?: ToolNamespace): boolean {
	return (namespace?.name ?? name).startsWith("mcp__") || MCP_RESOURCE_TOOLS.includes(name);
}
