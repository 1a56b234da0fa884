/** Gives an older Pi's extension API the later additions that our core features use. */
import {
	type ExtensionAPI,
	type ExtensionContext,
	type ExtensionToolContext,
	getAgentDir,
	SettingsManager,
	type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { resultText } from "../../../src/common/text.ts";
import { PATCH_TOOL } from "../../../src/patch/tool.ts";
import { needsNewerPi } from "./version.ts";

type Handler = (event: unknown, ctx: ExtensionContext) => unknown;
type PiSettings = ReturnType<ExtensionAPI["getSettings"]>;

/** Call it before any other handler is registered, because those rely on its `session_start` handlers having run. */
export function completeApi(pi: ExtensionAPI): ExtensionAPI {
	return { ...pi, on: removableHandlers(pi), getSettings: settingsReader(pi), registerTool: toolRegistrar(pi) };
}

/** An `on` that returns a function to stop the handler. */
function removableHandlers(pi: ExtensionAPI): ExtensionAPI["on"] {
	const on = pi.on as (event: string, handler: Handler) => void;
	function onUntilStopped(event: string, handler: Handler): () => void {
		let current: Handler | undefined = handler;
		on(event, (payload, ctx) => current?.(payload, ctx));
		return () => {
			current = undefined;
		};
	}
	return onUntilStopped as ExtensionAPI["on"];
}

/** A `getSettings` that reads Pi's files once for each session. */
function settingsReader(pi: ExtensionAPI): () => PiSettings {
	let settings: PiSettings = {};
	pi.on("session_start", (_event, ctx) => {
		const files = SettingsManager.create(ctx.cwd, getAgentDir(), { projectTrusted: ctx.isProjectTrusted() });
		const [global, project] = [files.getGlobalSettings(), files.getProjectSettings()];
		settings = { ...global, ...project, images: { ...global.images, ...project.images } };
	});
	return () => settings;
}

/** The key under which the active tools wait on the session manager during /reload, which replaces our own state. */
const ACTIVE_BEFORE_RELOAD = Symbol.for("pi-codex.active-before-reload");

/**
 * A `registerTool` that honours `defaultActive: false`. These releases activate every tool that an extension registers,
 * which would give a shell to a model whose user had taken Pi's away.
 */
function toolRegistrar(pi: ExtensionAPI): ExtensionAPI["registerTool"] {
	const inactiveByDefault = new Map<string, ToolDefinition>();
	let started = false;

	function deactivate(tools: ToolDefinition[]): void {
		pi.setActiveTools(pi.getActiveTools().filter((name) => !tools.some((tool) => tool.name === name)));
		// Registering a known tool again activates only what the user has named with `--tools`.
		if (tools[0]) pi.registerTool(tools[0]);
	}

	pi.on("session_shutdown", ({ reason }, { sessionManager }) => {
		started = false;
		if (reason === "reload") Reflect.set(sessionManager, ACTIVE_BEFORE_RELOAD, pi.getActiveTools());
	});
	pi.on("session_start", ({ reason }, { sessionManager }) => {
		started = true;
		const keep: string[] = (reason === "reload" && Reflect.get(sessionManager, ACTIVE_BEFORE_RELOAD)) || [];
		deactivate([...inactiveByDefault.values()].filter(({ name }) => !keep.includes(name)));
	});

	return (given) => {
		const tool = adaptTool(given as ToolDefinition);
		const isNew = !inactiveByDefault.has(tool.name);
		pi.registerTool(tool);
		if (tool.defaultActive !== false) return;
		inactiveByDefault.set(tool.name, tool);
		if (started && isNew) deactivate([tool]);
	};
}

function adaptTool(tool: ToolDefinition): ToolDefinition {
	return {
		// Without a snippet, the system prompt says that there are no tools.
		promptSnippet: tool.description.split(/(?<=\.)\s/)[0],
		...tool,
		async execute(id, params, signal, onUpdate, ctx) {
			// These releases cannot hide a tool, so one that the settings have switched off can still be activated.
			if (tool.exposure === "hidden") throw new Error(`${tool.name} is switched off.`);
			const result = await tool.execute(id, params, signal, onUpdate, withoutNestedCalls(ctx));
			// They also ignore `isError`, and mark a result as failed only if the tool throws.
			if (result.isError) throw new Error(resultText(result));
			return result;
		},
	};
}

/**
 * These releases have no `ctx.executeTool`, with which one tool calls another. Running the other tool ourselves would
 * go around the hooks of permission extensions, so the call is refused.
 */
function withoutNestedCalls(ctx: ExtensionToolContext): ExtensionToolContext {
	const executeTool = async (name: string) => {
		throw new Error(`${needsNewerPi(`Running ${name} from inside another tool`)} Call the ${name} tool directly.`);
	};
	return Object.assign(Object.create(ctx), { tools: [{ name: PATCH_TOOL }], executeTool });
}
