/** Switches the notes strategies on and off. Until one is chosen, its tool names stay free and no turn pays for it. */
import type { AgentToolResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { lazy } from "../../src/common/values.ts";
import { routerTool } from "../../src/context/contract.ts";
import { isNotesOnly, storageOf } from "../../src/context/strategy.ts";
import { allowSmallCompactions } from "./agent.ts";
import { activeStorage, type Env } from "./env.ts";
import { useRemoteWire } from "./remote-wire.ts";
import { toolRenderers } from "./render.ts";
import type { LookUp } from "./sharing.ts";
import type { Windows } from "./windows.ts";

type Run = (
	params: Record<string, unknown>,
	ctx: ExtensionContext,
	signal?: AbortSignal,
) => Promise<AgentToolResult<unknown>>;

const NO_PARAMETERS = { type: "object", properties: {} };

/** Resolves to the windows while a notes strategy is in force. */
export function registerNotes(env: Env, lookUp: LookUp): () => Promise<Windows | undefined> {
	const { host } = env;
	const { pi } = host;
	const windows = lazy(async () => (await import("./windows.ts")).createWindows(env));
	let subscriptions: (() => void)[] = [];
	let warned = false;

	const install = lazy(() => {
		function addTool(name: string, shape: { description: string; parameters: object }, run: Run): void {
			pi.registerTool<object, unknown>({
				name,
				label: name,
				...shape,
				...toolRenderers(host, name),
				defaultActive: false,
				exposure: "model-only",
				execute: (_id, params, signal, _update, ctx) => run(params as Record<string, unknown>, ctx, signal),
			});
			host.offerTool({ name, when: (profile, settings) => storageOf(profile, settings) !== undefined });
		}
		for (const name of ["history", "notes"] as const)
			addTool(name, routerTool(name), (params, ctx, signal) => lookUp(ctx, name, params, signal));
		const description =
			"Start a fresh context window and carry on there. Save notes first. Shells and files stay as they are.";
		addTool("new_context", { description, parameters: NO_PARAMETERS }, async (_, ctx) =>
			(await windows()).request(ctx),
		);
		addTool(
			"get_context_remaining",
			{ description: "How much of the context window is left.", parameters: NO_PARAMETERS },
			async (_, ctx) => (await windows()).remaining(ctx),
		);
		useRemoteWire(env);
	});

	host.addGuidance((profile) => {
		if (!storageOf(profile, host.settings())) return [];
		const start = isNotesOnly(profile, host.settings()) ? "no summary, only notes and history" : "a compacted summary";
		return [
			`In long tasks, keep the request, decisions and progress in notes. Before the context fills, update them and call new_context: the next window starts with ${start}.`,
		];
	});

	function unsubscribe(): void {
		for (const stop of subscriptions.splice(0)) stop();
	}
	pi.on("session_shutdown", unsubscribe);

	host.onChange((ctx) => {
		const active = activeStorage(env) !== undefined;
		const { continuity, historyStorage } = host.settings().compaction;
		const unmet = !active && continuity !== "compaction" && historyStorage === "remote" && host.profile().responses;
		if (unmet && !warned)
			host.tell(
				"Remote storage needs the Codex backend with its request extensions, so this model has no notes or history.",
				"warning",
			);
		warned = unmet;
		if (!active) unsubscribe();
		if (!active || subscriptions.length > 0) return;
		install();
		subscriptions = [
			allowSmallCompactions(ctx),
			pi.on("before_agent_start", async (_event, ctx) => ({
				message: await (await import("./rollover.ts")).missingMarker(env, ctx),
			})),
			pi.on("turn_start", async () => (await windows()).announce()),
			pi.on("turn_end", async (event, ctx) => (await windows()).afterTurn(event, ctx)),
			pi.on("agent_before_settle", async (event, ctx) => (await windows()).beforeSettle(event, ctx)),
			pi.on("agent_settled", async () => (await windows()).afterRun()),
			pi.on("session_compact_failed", async () => (await windows()).afterCancelledCompact()),
		];
	});

	return async () => activeStorage(env) && windows();
}
