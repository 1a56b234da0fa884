/** Decides which tools a cell has, and under which names. */
import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { CodeModeToolDefinition } from "../api/code-mode.ts";
import { cellName } from "../api/internal/cell-tools.ts";
import { type CellTool, type CellTools, isMcpTool } from "./cell-tool.ts";
import type { CustomCommands } from "./custom-run.ts";
import type { CustomTool } from "./custom-tools.ts";
import { fromExtension, fromPi, fromToml } from "./tool-sources.ts";

/** A tool that another extension has adapted for cells. An inactive one is still kept out of the request. */
export interface AdaptedTool {
	definition: CodeModeToolDefinition;
	active: boolean;
}

export interface ToolSources {
	/** Pi's tools by name, without our proxies. */
	registered: Map<string, ToolInfo>;
	activeNames: Set<string>;
	/** Our own tools, which are ready as they are. */
	own: CellTool[];
	adapted: AdaptedTool[];
	custom: CustomTool[];
	customCommands: CustomCommands;
}

/** The name of the Pi tool that an adapted definition replaces. */
export const piNameOf = ({ topLevelName, name }: CodeModeToolDefinition) => topLevelName ?? name;

/** Where two sources want one name, the first keeps it: ours, extensions', Pi's (MCP and deferred), then TOML files. */
export function assembleTools(sources: ToolSources): { tools: CellTools; problems: string[] } {
	const { registered, activeNames, own, adapted, custom, customCommands } = sources;
	const tools: CellTools = new Map();
	const problems: string[] = [];
	const isCallable = (tool?: ToolInfo) =>
		tool?.exposure === "direct"
			? activeNames.has(tool.name)
			: tool?.exposure === "codemode" || tool?.exposure === "deferred";
	const proxyName = (name: string) => (registered.has(name) ? `cell_${name}` : name);
	function add(tool: CellTool, origin: string): void {
		if (tools.has(tool.name)) problems.push(`${origin} is ignored: tools.${tool.name} exists already.`);
		else tools.set(tool.name, tool);
	}

	for (const tool of own) add(tool, tool.piName);
	for (const { definition } of adapted.filter(({ active }) => active)) {
		const name = piNameOf(definition);
		const direct = definition.viaPi !== undefined && isCallable(registered.get(name));
		add(fromExtension(definition, direct ? name : proxyName(name), direct), `The extension tool ${name}`);
	}
	const replaced = new Set(adapted.map(({ definition }) => piNameOf(definition)));
	for (const tool of registered.values()) {
		// Other extensions' ordinary tools stay declared beside `exec`.
		const belongsInCells = isCallable(tool) && (tool.exposure !== "direct" || isMcpTool(tool.name, tool.namespace));
		if (belongsInCells && !replaced.has(tool.name) && !tools.has(cellName(tool.name))) add(fromPi(tool), tool.name);
	}
	for (const tool of custom) add(fromToml(tool, proxyName(tool.name), customCommands), tool.path);
	return { tools, problems };
}

/** `ALL_TOOLS`, as JSON. */
export function catalogJson(tools: CellTools): string {
	return JSON.stringify([...tools.values()].map(({ name, help }) => ({ name, description: help })));
}

/** The longest yield time that any tool named in the code asks for. It overrides the cell's pragma. */
export function yieldTimeOfTools(code: string, tools: CellTools): number | undefined {
	const times = [...tools.values()].flatMap(({ name, yieldMs }) =>
		yieldMs !== undefined && code.split(/[^\w$]+/).includes(name) ? yieldMs : [],
	);
	return times.length > 0 ? Math.max(...times) : undefined;
}

/** Tells the model why `tools[name]` does not exist, and what to do instead. */
export function explainMissingTool(
	name: string,
	known: { tools: CellTools; connectingServers: string[]; isDeclaredBesideExec: boolean },
): string {
	const missing = `tools.${name} does not exist.`;
	const isOf = (server: string | undefined) => server !== undefined && name.startsWith(`${cellName(server)}__`);
	const advice = "Try again in a new exec cell. If that keeps failing, suggest that the user disable";
	const connecting = known.connectingServers.find(isOf);
	if (connecting) return `${missing} The MCP server ${connecting} is still connecting. ${advice} it.`;
	const connected = [...known.tools.values()].map(({ namespace }) => namespace?.name).find(isOf);
	if (connected) return `${missing} ${connected} has no such tool: see ALL_TOOLS.`;
	if (name.startsWith("mcp__")) {
		return `${missing} Its prefix names no connected MCP server: it is misspelt, or its server is connecting or failed. ${advice} that server.`;
	}
	return `${missing} ${known.isDeclaredBesideExec ? `Call ${name} directly, outside exec.` : "See ALL_TOOLS."}`;
}
