/** Which tools a cell has right now, and which of them the description of `exec` names. */
import type { ExtensionContext, ToolInfo } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { CodeModeToolDefinition, CodeModeToolsRequest } from "../../src/api/code-mode.ts";
import { cellName, TOOLS_CHANNEL } from "../../src/api/internal/cell-tools.ts";
import { findCustomTools } from "../../src/code-mode/custom-files.ts";
import type { CustomCommands } from "../../src/code-mode/custom-run.ts";
import type { CustomTool } from "../../src/code-mode/custom-tools.ts";
import { type Digests, digest } from "../../src/code-mode/inventory.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { isRecord } from "../../src/common/values.ts";
import { READ_ONLY_ACTIONS } from "../../src/notebook/protocol.ts";
import type { Host } from "../host/host.ts";
import { EXEC, type ToolNames } from "./declare.ts";
import { isMcpTool } from "./entries.ts";
import { adaptedUsage, fromExtension, fromPi, fromToml } from "./sources.ts";
import type { CellTool } from "./tool.ts";

export type Tools = Map<string, CellTool>;
export type Catalog = ReturnType<typeof createCatalog>;

/** Tools that the description of `exec` names: their lines, and the contracts that they had then. */
type Standing = { lines: string[]; digests: Digests };

const RESERVED = [EXEC, "wait", "notebook"];

/** A cell may ask about its kernel, but not change it under its own feet. */
function notebookInCells(tool: ToolInfo): CellTool {
	return {
		...fromPi(tool, ""),
		name: "notebook",
		help: `tools.notebook({action: ${READ_ONLY_ACTIONS.map((action) => `"${action}"`).join(" | ")}}): Promise<string>`,
		prepare(input) {
			if (isRecord(input) && READ_ONLY_ACTIONS.includes(String(input.action))) return input;
			throw new Error(
				`In a cell, notebook takes only ${READ_ONLY_ACTIONS.join(", ")}. Call the ${tool.name} tool itself.`,
			);
		},
	};
}

export function createCatalog(host: Host, names: Partial<ToolNames>, customCommands: CustomCommands) {
	const { pi } = host;
	const told = new Set<string>();
	/** The stand-ins that we registered with Pi, and the tool that each runs now. */
	const standIns = new Map<string, CellTool | undefined>();
	let extensions: { definition: CodeModeToolDefinition; active: boolean }[] = [];
	let latest: Tools = new Map();
	let standingExtensions: Standing = { lines: [], digests: {} };
	let standingToml: Standing | undefined;

	function warn(problem: string): void {
		if (!told.has(problem)) host.tell(`pi-codex: ${problem}`, "warning");
		told.add(problem);
	}

	function collect(context: ExtensionContext): typeof extensions {
		const found: typeof extensions = [];
		const request: CodeModeToolsRequest = {
			context,
			refreshGates: true,
			add(provider, active) {
				try {
					for (const definition of provider(context)) {
						if (RESERVED.includes(cellName(definition.name)))
							warn(`The Code Mode tool name ${definition.name} is reserved.`);
						else found.push({ definition, active });
					}
				} catch (error) {
					warn(`An extension's Code Mode tools could not be listed: ${errorMessage(error)}`);
				}
			},
		};
		pi.events.emit(TOOLS_CHANNEL, request);
		return found;
	}

	async function readToml(ctx: ExtensionContext): Promise<CustomTool[]> {
		const { paths, problems } = findCustomTools(host.agentDir, ctx.isProjectTrusted() ? ctx.cwd : undefined);
		const loaded =
			paths.length > 0 ? (await import("../../src/code-mode/custom-tools.ts")).loadCustomTools(paths) : undefined;
		for (const problem of [...problems, ...(loaded?.problems ?? [])]) warn(problem);
		return loaded?.tools ?? [];
	}

	function build(toml: CustomTool[]): Tools {
		const tools: Tools = new Map();
		const registered = new Map(
			pi.getAllTools().flatMap((tool) => (standIns.has(tool.name) ? [] : [[tool.name, tool]])),
		);
		const active = new Set(pi.getActiveTools());
		const callable = (tool?: ToolInfo) =>
			tool?.exposure === "direct"
				? active.has(tool.name)
				: tool?.exposure === "codemode" || tool?.exposure === "deferred";
		const unused = (name: string) => (registered.has(name) ? `cell_${name}` : name);
		const add = (tool: CellTool, origin: string) => {
			if (tools.has(tool.name)) warn(`${origin} is ignored: tools.${tool.name} exists already.`);
			else tools.set(tool.name, tool);
		};

		for (const { name, usage } of host.offeredTools()) {
			const tool = registered.get(name);
			if (tool && usage !== undefined) add(fromPi(tool, usage), name);
			if (tool && name === names.notebook) add(notebookInCells(tool), name);
		}
		for (const { definition } of extensions.filter((extension) => extension.active)) {
			const own = definition.topLevelName ?? definition.name;
			const direct = definition.viaPi !== undefined && callable(registered.get(own));
			add(fromExtension(definition, direct ? own : unused(own), direct), `The extension tool ${own}`);
		}
		const taken = new Set(adaptedNames());
		for (const tool of registered.values()) {
			const reachable = callable(tool) && (tool.exposure !== "direct" || isMcpTool(tool.name, tool.namespace));
			if (reachable && !taken.has(tool.name) && !tools.has(cellName(tool.name))) add(fromPi(tool), tool.name);
		}
		for (const tool of toml) add(fromToml(tool, unused(tool.name), customCommands), tool.path);
		latest = tools;
		return tools;
	}

	function adaptedNames(): string[] {
		return extensions.map(({ definition }) => definition.topLevelName ?? definition.name);
	}

	function standing(usages: [name: string, usage: string][]): Standing {
		return {
			lines: usages.map(([, usage]) => usage),
			digests: Object.fromEntries(usages.map(([name]) => [name, digest(latest.get(name)?.help ?? "")])),
		};
	}

	function registerStandIn(name: string, tool: CellTool | undefined): void {
		pi.registerTool({
			name,
			label: name,
			description: tool?.help ?? name,
			parameters: Type.Object({}, { additionalProperties: true }),
			// Pi cannot unregister a tool, so one that is not wanted any more is hidden.
			exposure: tool ? "codemode" : "hidden",
			executionMode: tool?.standIn?.executionMode,
			execute: (...args) =>
				standIns.get(name)?.standIn?.execute(...args) ?? Promise.reject(new Error(`${name} is gone.`)),
		});
	}

	return {
		/** Asks the extensions again. What they answer holds for a whole run. */
		async sample(ctx: ExtensionContext): Promise<void> {
			const toml = await readToml(ctx);
			extensions = collect(ctx);
			build(toml);
			standingExtensions = standing(
				extensions.flatMap(({ definition, active }) =>
					active && !definition.deferLoading ? [[cellName(definition.name), adaptedUsage(definition)]] : [],
				),
			);
			standingToml ??= standing(
				toml.flatMap(({ name, definition }) =>
					definition?.defer_loading === false && latest.get(name)?.standIn ? [[name, definition.usage]] : [],
				),
			);
		},
		/** Lets the next sample rewrite the usage lines of TOML tools, which otherwise stay put for the cache's sake. */
		reset(): void {
			standingToml = undefined;
		},
		current: async (ctx: ExtensionContext): Promise<Tools> => build(await readToml(ctx)),
		standingLines: () => [...standingExtensions.lines, ...(standingToml?.lines ?? [])],
		standingDigests: (): Digests => ({ ...standingExtensions.digests, ...standingToml?.digests }),
		/** The Pi tools that `tools` stands for, whose declarations are left out. */
		covered: () => [...adaptedNames(), ...standIns.keys()],
		adapted: (name: string) => extensions.find(({ definition }) => cellName(definition.name) === name)?.definition,

		/** Makes sure that Pi can run `tool.piName`. */
		install(tool: CellTool): void {
			if (!tool.standIn) return;
			if (!standIns.get(tool.piName)) registerStandIn(tool.piName, tool);
			standIns.set(tool.piName, tool);
		},
		withdraw(): void {
			for (const [name, tool] of standIns) {
				if (tool) registerStandIn(name, undefined);
				standIns.set(name, undefined);
			}
		},

		directCallError(name: string): string | undefined {
			return latest.has(cellName(name)) ? `Call ${name} from exec, as tools.${cellName(name)}(input).` : undefined;
		},
		whyMissing(name: string): string {
			const missing = `tools.${name} does not exist.`;
			const pending = pi
				.getPendingNamespaces?.()
				.find(({ namespace }) => name.startsWith(`${cellName(namespace.name)}__`));
			const advice = "Try again in a new exec cell. If that keeps failing, suggest that the user disable";
			if (pending) return `${missing} The MCP server ${pending.namespace.name} is still connecting. ${advice} it.`;
			const server = [...latest.values()].find(
				({ namespace }) => namespace && name.startsWith(`${cellName(namespace.name)}__`),
			);
			if (server) return `${missing} ${server.namespace?.name} has no such tool: see ALL_TOOLS.`;
			if (name.startsWith("mcp__")) {
				return `${missing} Its prefix names no connected MCP server: it is misspelt, or its server is connecting or failed. ${advice} that server.`;
			}
			const declared = pi.getActiveTools().includes(name) && !adaptedNames().includes(name);
			return `${missing} ${declared ? `Call ${name} directly, outside exec.` : "See ALL_TOOLS."}`;
		},
	};
}
