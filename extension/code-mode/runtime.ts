/** Puts Code Mode and Notebook together for one session. */
import type { AgentToolResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { createCustomCommands } from "../../src/code-mode/custom-run.ts";
import { createIsolates, type Engine, type RunnerOptions } from "../../src/code-mode/runner.ts";
import { explainError } from "../../src/common/errors.ts";
import { startHelper } from "../../src/helper/start.ts";
import type { Notebook } from "../../src/notebook/notebook.ts";
import { type NotebookRequest, READ_ONLY_ACTIONS } from "../../src/notebook/protocol.ts";
import type { Host } from "../host/host.ts";
import type { Shells } from "../shell/index.ts";
import { createBriefing } from "./briefing.ts";
import { createCatalog } from "./catalog.ts";
import { createCells } from "./cells.ts";
import type { ToolNames } from "./declare.ts";
import { type BriefingDetails, STATUS_MESSAGE } from "./entries.ts";
import type { Hooks } from "./hooks.ts";
import { sessionStore } from "./store.ts";

export interface Services {
	host: Host;
	shells: Shells;
	hooks: Hooks;
	names: Partial<ToolNames>;
	declareExec(): void;
}

export type Runtime = ReturnType<typeof createRuntime>;

/** The session whose Notebook this branch last heard of: for a fork, its parent. */
function lastNotebookSession(ctx: ExtensionContext): string | undefined {
	const sessions = ctx.sessionManager
		.getBranch()
		.map((entry) =>
			entry.type === "custom_message" && entry.customType === STATUS_MESSAGE
				? (entry.details as BriefingDetails | undefined)?.notebookSession
				: undefined,
		);
	return sessions.findLast(Boolean);
}

export function createRuntime(services: Services) {
	const { host } = services;
	const stored = sessionStore(host);
	let helperless = false;
	const runnerOptions: RunnerOptions = {
		startHelper: (name, options) => startHelper(host.helperCommand(), name, options),
		store: stored.store,
		onUnavailable(cause) {
			if (!helperless)
				host.tell(`pi-codex cannot run cells, so their tools are declared directly. ${cause}`, "warning");
			helperless = true;
		},
	};
	const isolates = createIsolates(runnerOptions);
	const customCommands = createCustomCommands(runnerOptions.startHelper);
	const catalog = createCatalog(host, services.names, customCommands);
	const cells = createCells(services, catalog, engine);
	const briefing = createBriefing(services, catalog, notebook, cells.awaited);
	const shape = () => [host.profile().mode, host.settings().notebook.maxHeapMiB].join();
	let runningAs = shape();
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
				forkOf: lastNotebookSession(ctx),
				settings: () => host.settings().notebook,
				runnerOptions,
			});
		});
		return kernel;
	}

	async function engine(ctx: ExtensionContext): Promise<Engine> {
		stored.load(ctx);
		return host.profile().mode === "notebook" ? notebook(ctx) : isolates;
	}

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
		if (host.profile().mode === "code" && !helperless) setImmediate(isolates.warm);
	});

	return {
		catalog,
		cells,
		briefing,
		/** No helper could start, so the tools behind `exec` must be reachable without it. */
		helperless: () => helperless,

		async prepare(ctx: ExtensionContext): Promise<void> {
			await catalog.sample(ctx);
			services.declareExec();
		},

		/** The model or the settings changed. */
		changed(ctx: ExtensionContext): void {
			helperless = false;
			if (ctx.isIdle()) catalog.reset();
			if (shape() === runningAs) return;
			runningAs = shape();
			catalog.withdraw();
			void stop().then(isolates.stopSpare);
		},

		async manage(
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
			// A cell may ask these itself, so they cannot wait for their turn.
			const text = await (READ_ONLY_ACTIONS.includes(request.action) ? act() : cells.inTurn(change));
			return { content: [{ type: "text", text }], details: undefined };
		},

		async close(): Promise<void> {
			await stop();
			isolates.close();
			stored.save();
		},
	};
}
