/** Registers `exec`, and with it `wait` and `notebook`. Everything that runs cells loads when a mode needs it. */
import type { SessionEntry, ToolDefinition, ToolNamespace } from "@earendil-works/pi-coding-agent";
import { REFRESH_CHANNEL } from "../../src/api/internal/cell-tools.ts";
import { isMcpTool } from "../../src/code-mode/cell-tool.ts";
import { describeExec, EXEC_NAME, EXEC_TOOL, type ToolNames, WAIT_TOOL } from "../../src/code-mode/declarations.ts";
import { splitNotifications } from "../../src/code-mode/notify.ts";
import { explainError } from "../../src/common/errors.ts";
import { isRecord, lazy } from "../../src/common/values.ts";
import { NOTEBOOK_TOOL } from "../../src/notebook/declaration.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { showsAnyOf, withholdSection } from "../pi-compat/withheld-sections.ts";
import type { Sandbox } from "../sandbox/index.ts";
import type { ShellService } from "../shell/index.ts";
import type { Transport } from "../transport/index.ts";
import { offerHooks } from "./hooks.ts";
import { offerProvider } from "./provider.ts";
import { registerAnnouncementRenderers } from "./render-announcements.ts";
import { createRows } from "./rows.ts";
import type { Runtime } from "./runtime.ts";

/** Pi's own ways to MCP and deferred tools. `exec` does their job, and they come back with structured mode. */
const PI_DISCOVERY_TOOLS = ["codemode", "tool_search"];
const PI_DISCOVERY_SECTIONS = ["codemode", "mcp_servers"];

const usesCells = (profile: Profile) => profile.mode !== "normal";
const isCellResult = (entry: SessionEntry) =>
	entry.type === "message" && entry.message.role === "toolResult" && entry.message.toolName === EXEC_NAME;

export function registerCodeMode(
	host: Host,
	shells: ShellService,
	patcher: Patcher,
	sandbox: Sandbox,
	transport: Transport | undefined,
): void {
	const { pi } = host;
	const hooks = offerHooks(pi);
	const names: Partial<ToolNames> = {};
	let runtime: Runtime | undefined;
	const rows = createRows(host, {
		drawCommand: shells.drawCommand,
		drawPatch: patcher.draw,
		findAdapted: (name) => runtime?.catalog.findAdapted(name),
	});
	const load = lazy(async () => {
		const [{ createRuntime }] = await Promise.all([import("./runtime.ts"), rows.load()]);
		runtime = createRuntime({ host, shells, sandbox, hooks, names, declareExec });
		return runtime;
	});
	const behindExec = () => host.offeredTools().filter(({ usage }) => usage !== undefined);

	/** Of the active tools, those that the model does not see declared because cells reach them. */
	function hiddenAmong(active: { name: string; namespace?: ToolNamespace }[]): string[] {
		if (runtime?.helperUnavailable()) return [];
		const mcp = active.filter(({ name, namespace }) => isMcpTool(name, namespace));
		return [
			...[...behindExec(), ...mcp].map(({ name }) => name),
			...PI_DISCOVERY_TOOLS,
			...(runtime?.catalog.hiddenPiNames() ?? []),
		];
	}
	transport?.foreseeTools(() => ({
		hidden: usesCells(host.profile()) ? hiddenAmong(pi.getAllTools()) : [],
		definitions: [EXEC_TOOL],
	}));

	/** The description with which `exec` was last registered. */
	let described: string | undefined;
	function declareExec(): void {
		const { mode } = host.profile();
		const description = describeExec(
			mode === "notebook" ? mode : "code",
			behindExec().map(({ usage = "" }) => usage),
			runtime?.catalog.promotedLines() ?? [],
		);
		if (description === described) return;
		described = description;
		pi.registerTool({
			...EXEC_TOOL,
			...rows.cell,
			description,
			exposure: "model-only",
			defaultActive: false,
			prepareLoadout: ({ declared, getNamespace }) => ({
				hiddenDeclarations: hiddenAmong(declared.map(({ name }) => ({ name, namespace: getNamespace(name) }))),
			}),
			directCallError: (name) => runtime?.catalog.directCallError(name),
			execute: async (id, args, signal, onUpdate, ctx) =>
				(await load()).cells.exec(args, { id, signal, onUpdate, ctx }),
		});
	}

	/** Registers a tool once a mode needs it. At load, a name that another extension has would stop Pi from starting. */
	function registerWhenNeeded(
		usual: keyof ToolNames,
		when: (profile: Profile) => boolean,
		tool: () => Omit<ToolDefinition, "name">,
	) {
		if (names[usual] || !when(host.profile())) return;
		const name = pi.getAllTools().some((other) => other.name === usual) ? `exec_${usual}` : usual;
		names[usual] = name;
		pi.registerTool({ ...tool(), name, defaultActive: false });
		host.offerTool({ name, when });
	}

	/** Asks the extensions for their tools again, except during a run: each run asks when it starts. */
	function refreshTools(): void {
		const ctx = host.context();
		if (!ctx?.isIdle() || !usesCells(host.profile())) return;
		runtime?.prepare(ctx).catch((error) => host.tell(explainError(error), "warning"));
	}

	declareExec();
	host.offerTool({ name: EXEC_NAME, when: usesCells });
	host.onChange((ctx) => {
		runtime?.onSettingsChanged(ctx);
		if (usesCells(host.profile())) declareExec();
		refreshTools();
		registerWhenNeeded("wait", usesCells, () => ({
			...WAIT_TOOL,
			...rows.cell,
			exposure: "model-only",
			execute: async (id, args, signal, onUpdate, ctx) =>
				(await load()).cells.wait(args as never, { id, signal, onUpdate, ctx }),
		}));
		registerWhenNeeded(
			"notebook",
			({ mode }) => mode === "notebook",
			() => ({
				...NOTEBOOK_TOOL,
				...rows.notebook,
				execute: async (_id, args, signal, _onUpdate, ctx) =>
					(await load()).runNotebookTool(args as never, ctx, signal),
			}),
		);
	});

	pi.on("session_start", async (_event, ctx) => {
		if (usesCells(host.profile())) await (await load()).prepare(ctx);
		// An export draws each row only once, so the cells of an earlier mode cannot wait for their drawing.
		else if (ctx.sessionManager.getEntries().some(isCellResult)) await rows.load();
	});
	pi.events.on(REFRESH_CHANNEL, refreshTools);
	pi.on("before_agent_start", async ({ systemPromptOptions: { sections } }, ctx) => {
		if (!usesCells(host.profile())) return undefined;
		// Pi's built-in extensions write these after us. They send the model to tools that it cannot see.
		for (const name of PI_DISCOVERY_SECTIONS) withholdSection(sections, name);
		const loaded = await load();
		await loaded.prepare(ctx);
		return { message: await loaded.announcements.toolChanges(ctx) };
	});
	pi.on("agent_start", (_event, ctx) => {
		if (usesCells(host.profile()) && showsAnyOf(ctx.getSystemPrompt(), PI_DISCOVERY_SECTIONS))
			host.warnOnce("On this Pi, the prompt also describes tools that the model reaches only from a cell.");
	});
	// A handler can add only one message, so each kind has its own.
	pi.on("before_agent_start", async (_event, ctx) => ({ message: await runtime?.announcements.notebookStatus(ctx) }));
	pi.on("before_agent_start", (_event, ctx) => ({ message: runtime?.announcements.cellReminder(ctx) }));
	pi.on("before_provider_request", ({ payload }) => {
		if (host.profile().wire?.codexExtensions && isRecord(payload) && Array.isArray(payload.input))
			payload.input = payload.input.flatMap(splitNotifications);
	});
	pi.on("session_shutdown", async ({ reason }, ctx) => {
		await (await load.peek())?.close();
		// A reloaded session goes on, and a fork has yet to copy its parent's bindings.
		if (ctx.sessionManager.getSessionFile() !== undefined || reason === "reload" || reason === "fork") return;
		const { removeTemporaryState } = await import("../../src/notebook/temporary.ts");
		removeTemporaryState(host.agentDir, ctx.sessionManager.getSessionId());
	});

	registerAnnouncementRenderers(pi);
	offerProvider(host);
}
