/** What Code Mode keeps in a session. */
import type { ToolNamespace } from "@earendil-works/pi-coding-agent";
import type { Digests } from "../../src/code-mode/inventory.ts";
import type { CellEnd, StoreChange } from "../../src/code-mode/protocol.ts";

export const INVENTORY_MESSAGE = "pi-codex-tool-inventory";
export const STATUS_MESSAGE = "pi-codex-notebook-status";
export const STORE_ENTRY = "pi-codex-cell-store";

export interface BriefingDetails {
	protocol: 1;
	digests?: Digests;
	/** The session whose Notebook state was described, from which a fork starts. */
	notebookSession?: string;
	/** The yielded cells that were named. */
	cells?: string[];
}

export interface StoreEntry {
	protocol: 1;
	changes: StoreChange[];
	/** The entry that these changes build on. Tree storage may have moved it to another branch. */
	previous?: string;
}

/** A tool call of a cell, cut down to what is drawn. */
export interface NestedCall {
	name: string;
	input?: unknown;
	state: "running" | "done" | "failed";
	text?: string;
	details?: unknown;
}

/** The details of an `exec` or `wait` result. */
export interface CellDetails {
	cellId: number;
	status: CellEnd["status"] | "running";
	calls: NestedCall[];
	/** Calls before those that are kept. */
	earlierCalls?: number;
}

const MCP_RESOURCE_TOOLS = ["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];

export function isMcpTool(name: string, namespace?: ToolNamespace): boolean {
	return (namespace?.name ?? name).startsWith("mcp__") || MCP_RESOURCE_TOOLS.includes(name);
}
