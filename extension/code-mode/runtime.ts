/** Puts Code Mode and Notebook together for one session. */
import type { AgentToolResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { createCustomCommands } from "../../src/code-mode/custom-run.ts";
import { lastNotebookSession } from "../../src/code-mode/inventory.ts";
import { createIsolates, type Engine, type RunnerOptions } from "../../src/code-mode/runner.ts";
import { explainError } from "../../src/common/errors.ts";
import { startHelper } from "../../src/helper/start.ts";
import type { Notebook } from "../../src/notebook/notebook.ts";
import { type NotebookRequest, READ_ONLY_ACTIONS } from "../../src/notebook/protocol.ts";
import { createAnnouncements } from "./announcements.ts";
import { createCatalog } from "./catalog.ts";
import { createCells } from "./cells.ts";
import type { Services } from "./services.ts";
import { sessionStore } from "./session-store.ts";

export type Runtime = ReturnType<typeof createRuntime>;

export function createRuntime(services: Services) {
	const { host } = services;
	const stored = sessionStore(host);
	let helperUnavailable = false;
	const runnerOptions: RunnerOptions = {
		startHelper(name, { place, writable, ...options } = {}) {
			const command = place?.wrap(host.helperCommand(), { cwd: options.cwd, writable }) ?? host.helperCommand();
			return startHelper(command, name, { ...options, env: place?.env, untrusted: place?.confined });
		},
		enterSandbox: services.sandbox.enter,
		store: stored.store,
		onUnavailable(cause) {
			if (!helperUnavailable)
				host.tell(`pi-codex cannot run cells, so their tools are declared directly. ${cause}`, "warning");
			helperUnavailable = true;
		},
	};
	const isolates = createIsolates(runnerOptions);
	const customCommands = createCustomCommands(runnerOptions);
	const catalog = createCatalog(host, services.names, customCommands);
	const cells = createCells(services, catalog, engine);
	const announcements = createAnnouncements(services, catalog, notebook, cells.openIds);
	/** The settings that the helpers were started for. A change stops them. */
	const helperSettings = () =>
		JSON.stringify([host.profile().mode, host.settings().notebook.maxHeapMiB, host.settings().sandbox]);
	let startedWith = helperSettings();
	let kernel: Promise<Notebook> | undefined;
	let closing = Promise.resolve();

	function notebook(ctx: ExtensionContext): Promise<Notebook> {
		kernel ??= closing.then(async () => {
			const { Notebook } = await import("../../src/notebook/notebook.ts");
			return new Notebook({
				agentDir: host.agentDir,
				cwd: ctx.cwd,
				trusted: ctx.isProjectTrusted(),
				sessionId: ctx.sessionManager.getSessionId(),
				temporary: ctx.sessionManager.getSessionFile() === undefined,
				forkOf: lastNotebookSession(ctx.sessionManager.getBranch()),
				settings: () => host.settings().notebook,
				runnerOptions,
				approveWrite: services.sandbox.approveWrite,
			});
		});
		return kernel;
	}

	async function engine(ctx: ExtensionContext): Promise<Engine> {
		stored.load(ctx);
		return host.profile().mode === "notebook" ? notebook(ctx) : isolates;
	}

	/** Ends the running cells, the kernel and the commands of TOML tools. */
	function stop(): Promise<void> {
		const old = kernel;
		kernel = undefined;
		customCommands.stop();
		closing = Promise.all([closing, old, cells.terminateAll()])
			.then(([, notebook]) => notebook?.close())
			.catch((error) => host.tell(`pi-codex could not close the Notebook: ${explainError(error)}`, "warning"));
		return closing;
	}

	// Starting the helper now hides its start-up behind the model's reply.
	host.pi.on("before_provider_request", () => {
		if (host.profile().mode === "code" && !helperUnavailable) setImmediate(isolates.warm);
	});

	return {
		catalog,
		cells,
		announcements,
		/** No helper could start, so the tools behind `exec` must be reachable without it. */
		helperUnavailable: () => helperUnavailable,

		/** Asks the extensions for their tools, and updates the description of `exec`. */
		async prepare(ctx: ExtensionContext): Promise<void> {
			await catalog.refresh(ctx);
			services.declareExec();
		},

		/** Call when the model or the settings have changed. */
		onSettingsChanged(ctx: ExtensionContext): void {
			helperUnavailable = false;
			if (ctx.isIdle()) catalog.unfreezeCustomLines();
			if (helperSettings() === startedWith) return;
			startedWith = helperSettings();
			catalog.hideProxies();
			void stop().then(isolates.stopSpare);
		},

		async runNotebookTool(
			request: NotebookRequest,
			ctx: ExtensionContext,
			signal?: AbortSignal,
		): Promise<AgentToolResult<unknown>> {
			const act = async () => (await notebook(ctx)).manage(request, signal);
			const change = async () => {
				if (request.action === "restart" || request.action === "reset") await cells.terminateAll();
				cells.refuseWhileRunning(1);
				return act();
			};
			// A running cell may call the read-only actions, so they must not queue behind it.
			const text = await (READ_ONLY_ACTIONS.includes(request.action) ? act() : cells.queueForKernel(change));
			return { content: [{ type: "text", text }], details: undefined };
		},

		async close(): Promise<void> {
			await stop();
			isolates.close();
			stored.save();
		},
	};
}
