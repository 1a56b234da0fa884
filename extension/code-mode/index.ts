/** Registers `exec`, and with it `wait` and `notebook`. Everything that runs cells loads when a mode needs it. */
import type { ToolDefinition, ToolLoadout } from "@earendil-works/pi-coding-agent";
import { REFRESH_CHANNEL } from "../../src/api/internal/cell-tools.ts";
import { splitNotifications } from "../../src/code-mode/notify.ts";
import { explainError } from "../../src/common/errors.ts";
import { isRecord, lazy } from "../../src/common/values.ts";
import { removeTemporaryState } from "../../src/notebook/temporary.ts";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Host } from "../host/host.ts";
import { registerNotice } from "../host/render.ts";
import type { Shells } from "../shell/index.ts";
import { describeExec, EXEC, EXEC_TOOL, NOTEBOOK_TOOL, type ToolNames, WAIT_TOOL } from "./declare.ts";
import { INVENTORY_MESSAGE, isMcpTool, STATUS_MESSAGE } from "./entries.ts";
import { offerHooks } from "./hooks.ts";
import { offerProvider } from "./provider.ts";
import { cellRenderers, notebookRenderers } from "./render.ts";
import type { Runtime } from "./runtime.ts";

/** Pi's own ways to MCP and deferred tools. `exec` does their job, and they come back with structured mode. */
const PI_GATEWAYS = ["codemode", "tool_search"];
const PI_GATEWAY_SECTIONS = ["codemode", "mcp_servers"];

const inCells = (profile: Profile) => profile.mode !== "normal";

export function registerCodeMode(host: Host, shells: Shells): void {
	const { pi } = host;
	const hooks = offerHooks(pi);
	const names: Partial<ToolNames> = {};
	let runtime: Runtime | undefined;
	const load = lazy(async () => {
		runtime = (await import("./runtime.ts")).createRuntime({ host, shells, hooks, names, declareExec });
		return runtime;
	});
	const renderers = cellRenderers(host, (name) => runtime?.catalog.adapted(name));
	const behindExec = () => host.offeredTools().filter(({ usage }) => usage !== undefined);

	function hidden({ declared, getNamespace }: ToolLoadout): string[] {
		if (runtime?.helperless()) return [];
		const mcp = declared.filter(({ name }) => isMcpTool(name, getNamespace(name)));
		return [
			...[...behindExec(), ...mcp].map(({ name }) => name),
			...PI_GATEWAYS,
			...(runtime?.catalog.covered() ?? []),
		];
	}

	let described: string | undefined;
	function declareExec(): void {
		const { mode } = host.profile();
		const description = describeExec(
			mode === "notebook" ? mode : "code",
			behindExec().map(({ usage = "" }) => usage),
			runtime?.catalog.standingLines() ?? [],
		);
		if (description === described) return;
		described = description;
		pi.registerTool({
			...EXEC_TOOL,
			...renderers,
			description,
			exposure: "model-only",
			defaultActive: false,
			prepareLoadout: (loadout) => ({ hiddenDeclarations: hidden(loadout) }),
			directCallError: (name) => runtime?.catalog.directCallError(name),
			execute: async (id, args, signal, onUpdate, ctx) =>
				(await load()).cells.exec(args, { id, signal, onUpdate, ctx }),
		});
	}

	/** Registers a tool once a mode needs it. At load, a name that another extension has would stop Pi from starting. */
	function provide(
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

	/** During a run the tools stay as they are. The next run asks again anyway. */
	function resample(): void {
		const ctx = host.context();
		if (!ctx?.isIdle() || !inCells(host.profile())) return;
		runtime?.prepare(ctx).catch((error) => host.tell(explainError(error), "warning"));
	}

	declareExec();
	host.offerTool({ name: EXEC, when: inCells });
	host.onChange((ctx) => {
		runtime?.changed(ctx);
		if (inCells(host.profile())) declareExec();
		resample();
		provide("wait", inCells, () => ({
			...WAIT_TOOL,
			...renderers,
			exposure: "model-only",
			execute: async (id, args, signal, onUpdate, ctx) =>
				(await load()).cells.wait(args as never, { id, signal, onUpdate, ctx }),
		}));
		provide(
			"notebook",
			({ mode }) => mode === "notebook",
			() => ({
				...NOTEBOOK_TOOL,
				...notebookRenderers(host),
				execute: async (_id, args, signal, _onUpdate, ctx) => (await load()).manage(args as never, ctx, signal),
			}),
		);
	});

	pi.on("session_start", async (_event, ctx) => {
		if (inCells(host.profile())) await (await load()).prepare(ctx);
	});
	pi.events.on(REFRESH_CHANNEL, resample);
	pi.on("before_agent_start", async ({ systemPromptOptions: { sections } }, ctx) => {
		if (!inCells(host.profile())) return undefined;
		// Pi's built-in extensions write these after us. They send the model to tools that it cannot see.
		for (const name of PI_GATEWAY_SECTIONS) {
			Object.defineProperty(sections, name, { configurable: true, enumerable: false, get: () => "", set() {} });
		}
		const loaded = await load();
		await loaded.prepare(ctx);
		return { message: await loaded.briefing.inventory(ctx) };
	});
	pi.on("before_agent_start", async (_event, ctx) => ({ message: await runtime?.briefing.status(ctx) }));
	pi.on("before_agent_start", (_event, ctx) => ({ message: runtime?.briefing.reminder(ctx) }));
	pi.on("before_provider_request", ({ payload }) => {
		if (host.profile().wire?.codexExtensions && isRecord(payload) && Array.isArray(payload.input))
			payload.input = payload.input.flatMap(splitNotifications);
	});
	pi.on("session_shutdown", async ({ reason }, ctx) => {
		await (await load.peek())?.close();
		// A reloaded session goes on, and a fork has yet to copy its parent's bindings.
		if (ctx.sessionManager.getSessionFile() === undefined && reason !== "reload" && reason !== "fork")
			removeTemporaryState(host.agentDir, ctx.sessionManager.getSessionId());
	});

	registerNotice(pi, INVENTORY_MESSAGE, "Inventory");
	registerNotice(pi, STATUS_MESSAGE, "Status");
	offerProvider(host);
}
