/** Switches the notes strategies on and off. Until one is chosen, its tool names stay free and no turn pays for it. */
import type { AgentToolResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord, lazy } from "../../../src/common/values.ts";
import { declareTool } from "../../../src/context/notes/actions.ts";
import { isNotesOnly, storageOf } from "../../../src/context/strategy.ts";
import { interceptManualCompaction } from "../../pi-compat/manual-compaction.ts";
import type { OutgoingRequest } from "../../transport/index.ts";
import type { Windows } from "./lifecycle.ts";
import type { RemoteRequests } from "./remote-requests.ts";
import { registerWindowRenderers, toolRenderers } from "./render.ts";
import { activeStorage, type NotesServices } from "./services.ts";
import { registerSharing } from "./sharing.ts";

type RunTool = (
	params: Record<string, unknown>,
	ctx: ExtensionContext,
	signal?: AbortSignal,
) => Promise<AgentToolResult<unknown>>;

const NO_PARAMETERS = { type: "object", properties: {} };

/** Has requests edited while Remote storage is selected. What edits them loads with the first such request. */
function useRemoteRequests({ host, transport }: NotesServices): () => RemoteRequests | undefined {
	let remote: RemoteRequests | undefined;
	const applies = ({ kind }: OutgoingRequest) => kind !== "other" && activeStorage(host) === "remote";
	transport.use({
		async onRequest(request) {
			if (!applies(request)) return;
			const { createRemoteRequests } = await import("./remote-requests.ts");
			remote ??= createRemoteRequests(host);
			remote.onRequest(request);
		},
		onEvent: (event, request) => (isRecord(event.item) && applies(request) ? remote?.onEvent(event) : undefined),
	});
	return () => remote;
}

/** The function that this returns resolves to the windows while a notes strategy is in force, else to undefined. */
export function registerNotes(services: NotesServices): () => Promise<Windows | undefined> {
	const { host } = services;
	const { pi } = host;
	const windows = lazy(async () => (await import("./lifecycle.ts")).createWindows(services));
	const family = registerSharing(host);
	registerWindowRenderers(pi);
	let subscriptions: (() => void)[] = [];
	let warnedOfRemote = false;

	const registerTools = lazy(() => {
		function addTool(name: string, shape: { description: string; parameters: object }, run: RunTool): void {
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
		const remoteRequests = useRemoteRequests(services);
		for (const name of ["history", "notes"] as const)
			addTool(name, declareTool(name), async (params, ctx, signal) =>
				(await family()).runCall(ctx, name, params, { signal, encrypted: remoteRequests()?.modelEncrypts() }),
			);
		const description =
			"Start a fresh context window and carry on there. Save notes first. Shells and files stay as they are.";
		addTool("new_context", { description, parameters: NO_PARAMETERS }, async (_, ctx) =>
			(await windows()).newContext(ctx),
		);
		addTool(
			"get_context_remaining",
			{ description: "How much of the context window is left.", parameters: NO_PARAMETERS },
			async (_, ctx) => (await windows()).contextRemaining(ctx),
		);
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
		const active = activeStorage(host) !== undefined;
		const { continuity, historyStorage } = host.settings().compaction;
		const remoteIsUnavailable =
			!active && continuity !== "compaction" && historyStorage === "remote" && host.profile().responses;
		if (remoteIsUnavailable && !warnedOfRemote)
			host.tell(
				"Remote storage needs the Codex backend with its request extensions, so this model has no notes or history.",
				"warning",
			);
		warnedOfRemote = remoteIsUnavailable;
		if (!active) unsubscribe();
		if (!active || subscriptions.length > 0) return;
		registerTools();
		subscriptions = [
			interceptManualCompaction(ctx, async (...args) => (await windows()).saveNotesFirst(...args)),
			pi.on("before_agent_start", async (_event, ctx) => ({
				message: await (await import("./rollover.ts")).missingMarker(host, ctx),
			})),
			pi.on("turn_start", async () => (await windows()).announceIfOpened()),
			pi.on("turn_end", async (event, ctx) => (await windows()).afterTurn(event, ctx)),
			pi.on("agent_settled", async () => (await windows()).announceIfOpened()),
		];
	});

	return async () => activeStorage(host) && windows();
}
