/** Gathers a cell's tools from Pi, other extensions and TOML files, and registers proxies for those that Pi lacks. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { CodeModeToolsRequest } from "../../src/api/code-mode.ts";
import { cellName, TOOLS_CHANNEL } from "../../src/api/internal/cell-tools.ts";
import type { CellTool, CellTools } from "../../src/code-mode/cell-tool.ts";
import { findCustomTools } from "../../src/code-mode/custom-files.ts";
import type { CustomCommands } from "../../src/code-mode/custom-run.ts";
import type { CustomTool } from "../../src/code-mode/custom-tools.ts";
import { EXEC_NAME, type ToolNames } from "../../src/code-mode/declarations.ts";
import type { Digests } from "../../src/code-mode/entries.ts";
import { digest } from "../../src/code-mode/inventory.ts";
import { type AdaptedTool, assembleTools, explainMissingTool, piNameOf } from "../../src/code-mode/tool-set.ts";
import { adaptedUsage, fromPi } from "../../src/code-mode/tool-sources.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { readOnlyNotebook } from "../../src/notebook/read-only.ts";
import type { Host } from "../host/host.ts";

export type Catalog = ReturnType<typeof createCatalog>;

/** Tools with a usage line in the description of `exec`, and a digest of each as it was when the line was written. */
type PromotedTools = { lines: string[]; digests: Digests };

const RESERVED_NAMES = [EXEC_NAME, "wait", "notebook"];

export function createCatalog(host: Host, names: Partial<ToolNames>, customCommands: CustomCommands) {
	const { pi } = host;
	/** The proxy tools that we registered with Pi, and the cell tool that each runs now. */
	const proxies = new Map<string, CellTool | undefined>();
	let adapted: AdaptedTool[] = [];
	let tools: CellTools = new Map();
	let promotedAdapted: PromotedTools = { lines: [], digests: {} };
	let promotedCustom: PromotedTools | undefined;

	const adaptedPiNames = () => adapted.map(({ definition }) => piNameOf(definition));
	const connectingServers = () => (pi.getPendingNamespaces?.() ?? []).map(({ namespace }) => namespace.name);

	function askExtensions(context: ExtensionContext): AdaptedTool[] {
		const found: AdaptedTool[] = [];
		const request: CodeModeToolsRequest = {
			context,
			refreshGates: true,
			add(provider, active) {
				try {
					for (const definition of provider(context)) {
						if (!RESERVED_NAMES.includes(cellName(definition.name))) found.push({ definition, active });
						else host.warnOnce(`The Code Mode tool name ${definition.name} is reserved.`);
					}
				} catch (error) {
					host.warnOnce(`An extension's Code Mode tools could not be listed: ${errorMessage(error)}`);
				}
			},
		};
		pi.events.emit(TOOLS_CHANNEL, request);
		return found;
	}

	async function readCustomTools(ctx: ExtensionContext): Promise<CustomTool[]> {
		const project = host.projectAllows("customTools", ctx) ? ctx.cwd : undefined;
		const { paths, problems } = findCustomTools(host.agentDir, project);
		const loaded =
			paths.length > 0 ? (await import("../../src/code-mode/custom-tools.ts")).loadCustomTools(paths) : undefined;
		for (const problem of [...problems, ...(loaded?.problems ?? [])]) host.warnOnce(problem);
		return loaded?.tools ?? [];
	}

	function rebuild(custom: CustomTool[]): CellTools {
		const registered = new Map(pi.getAllTools().flatMap((tool) => (proxies.has(tool.name) ? [] : [[tool.name, tool]])));
		const own = host.offeredTools().flatMap(({ name, usage }) => {
			const tool = registered.get(name);
			if (tool && name === names.notebook) return { ...fromPi(tool, ""), ...readOnlyNotebook(tool) };
			return tool && usage !== undefined ? fromPi(tool, usage) : [];
		});
		const activeNames = new Set(pi.getActiveTools());
		const assembled = assembleTools({ registered, activeNames, own, adapted, custom, customCommands });
		for (const problem of assembled.problems) host.warnOnce(problem);
		tools = assembled.tools;
		return tools;
	}

	/** The tools that get these usage lines in the description of `exec`, and so need no first announcement. */
	function promote(usages: [name: string, usage: string][]): PromotedTools {
		return {
			lines: usages.map(([, usage]) => usage),
			digests: Object.fromEntries(usages.map(([name]) => [name, digest(tools.get(name)?.help ?? "")])),
		};
	}

	function registerProxy(name: string, tool: CellTool | undefined): void {
		pi.registerTool({
			name,
			label: name,
			description: tool?.help ?? name,
			parameters: Type.Object({}, { additionalProperties: true }),
			// Pi cannot unregister a tool, so one that is not wanted any more is hidden.
			exposure: tool ? "codemode" : "hidden",
			executionMode: tool?.proxy?.executionMode,
			execute: (...args) => proxies.get(name)?.proxy?.execute(...args) ?? Promise.reject(new Error(`${name} is gone.`)),
		});
	}

	return {
		/** Asks the extensions for their tools again. What they answer holds for a whole run. */
		async refresh(ctx: ExtensionContext): Promise<void> {
			const custom = await readCustomTools(ctx);
			adapted = askExtensions(ctx);
			rebuild(custom);
			promotedAdapted = promote(
				adapted.flatMap(({ definition, active }) =>
					active && !definition.deferLoading ? [[cellName(definition.name), adaptedUsage(definition)]] : [],
				),
			);
			promotedCustom ??= promote(
				custom.flatMap(({ name, definition }) =>
					definition?.defer_loading === false && tools.get(name)?.proxy ? [[name, definition.usage]] : [],
				),
			);
		},
		/** Lets the next refresh rewrite the usage lines of TOML tools. Otherwise they stay, to keep the prompt cached. */
		unfreezeCustomLines(): void {
			promotedCustom = undefined;
		},
		/** The tools as they are now. TOML files are read again; extensions are not asked again. */
		current: async (ctx: ExtensionContext): Promise<CellTools> => rebuild(await readCustomTools(ctx)),
		promotedLines: () => [...promotedAdapted.lines, ...(promotedCustom?.lines ?? [])],
		promotedDigests: (): Digests => ({ ...promotedAdapted.digests, ...promotedCustom?.digests }),
		/** The Pi tools that the model must not see declared, because cells reach them. */
		hiddenPiNames: () => [...adaptedPiNames(), ...proxies.keys()],
		findAdapted: (name: string) => adapted.find(({ definition }) => cellName(definition.name) === name)?.definition,
		connectingServers,

		/** Makes sure that Pi can run `tool.piName`. */
		ensureProxy(tool: CellTool): void {
			if (!tool.proxy) return;
			if (!proxies.get(tool.piName)) registerProxy(tool.piName, tool);
			proxies.set(tool.piName, tool);
		},
		hideProxies(): void {
			for (const [name, tool] of proxies) {
				if (tool) registerProxy(name, undefined);
				proxies.set(name, undefined);
			}
		},

		directCallError(name: string): string | undefined {
			return tools.has(cellName(name)) ? `Call ${name} from exec, as tools.${cellName(name)}(input).` : undefined;
		},
		explainMissing(name: string): string {
			const isDeclaredBesideExec = pi.getActiveTools().includes(name) && !adaptedPiNames().includes(name);
			return explainMissingTool(name, { tools, connectingServers: connectingServers(), isDeclaredBesideExec });
		},
	};
}
