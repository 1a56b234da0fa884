/**
 * Takes over the model requests of every route whose profile has a `wire`. This file is on Pi's start-up path and only
 * registers; `session.ts` and all behind it load once such a model is selected.
 *
 * A call from Pi arrives through `provider-routes.ts`. `session.ts` picks a client, `prepare.ts` builds the request, and
 * `exchange.ts` sends it and turns the answer into Pi's events. Other features join in through `service.ts`.
 */
import { lazyStream, registerSessionResourceCleanup } from "@earendil-works/pi-ai";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { LIVE_CHECK, REPORT_VARIABLE } from "../../src/live-check/protocol.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { mayReach } from "../host/offline.ts";
import {
	type CallHandler,
	nativeCodec,
	routeCodex,
	routeProvider,
	sessionHandlers,
} from "../pi-compat/provider-routes.ts";
import { checkTurnsAreRecognised } from "../pi-compat/turn-requests.ts";
import { registerFastCommand } from "./fast.ts";
import { continueOpenTurns } from "./open-turns.ts";
import type { Transport } from "./service.ts";
import type { Registrations, SessionTransport } from "./session.ts";

export type * from "./service.ts";

/** Cycling through models or efforts should not open a socket for each, nor should a prewarm hold up a ready prompt. */
const PREWARM_DELAY_MS = 300;

interface OpenSession {
	id: string;
	/** Stops Pi's provider calls from reaching this session. */
	leave(): void;
	loading?: Promise<SessionTransport>;
	transport?: SessionTransport;
}

export function registerTransport(host: Host): Transport {
	const { pi } = host;
	const registered: Registrations = { hooks: [], toolForecasts: [] };
	let session: OpenSession | undefined;
	const liveReportPath = process.env[REPORT_VARIABLE];
	let prewarmTimer: NodeJS.Timeout | undefined;

	async function loadTransport(): Promise<SessionTransport> {
		const owner = session;
		if (!owner) throw new UserError("No session is running.");
		owner.loading ??= import("./session.ts").then(({ createSessionTransport }) => {
			owner.transport = createSessionTransport(host, registered);
			if (session !== owner) owner.transport.close();
			return owner.transport;
		});
		return owner.loading;
	}

	/** Whether we want a model's requests. `carries` also asks whether another extension has taken its provider. */
	const wantsRequestsOf: Transport["carries"] = (model) =>
		!!host.profileFor(model).wire && session?.transport?.codecWorks() !== false;
	const carries: Transport["carries"] = (model) => wantsRequestsOf(model) && !!nativeCodec(liveContext(host), model);

	function openSession(id: string): void {
		closeSession();
		const handler: CallHandler = (call) => {
			if (!wantsRequestsOf(call.model)) return undefined;
			return (
				session?.transport?.stream(call, id) ??
				lazyStream(call.model, async () => (await loadTransport()).stream(call, id))
			);
		};
		const handlers = sessionHandlers().set(id, handler);
		// A host that embeds Pi may dispose of a session without shutting it down.
		const unregister = registerSessionResourceCleanup((disposed = id) => disposed === id && closeSession());
		function leave(): void {
			unregister();
			if (handlers.get(id) === handler) handlers.delete(id);
		}
		session = { id, leave };
	}

	function closeSession(): void {
		clearTimeout(prewarmTimer);
		session?.leave();
		session?.transport?.close();
		session = undefined;
	}

	function prewarmSoon(delayMs: number): void {
		clearTimeout(prewarmTimer);
		if (!host.profile().wire?.prewarm || liveReportPath) return;
		const prewarm = async () => {
			const { model, isIdle } = liveContext(host);
			// Pi is no longer idle while extensions prepare the first request, but a prewarm still helps then.
			const waiting = isIdle() || !session?.transport?.lastTurn();
			if (model && waiting && mayReach(model.baseUrl)) await (await loadTransport()).prewarm(model);
		};
		// A failed prewarm is not reported: if the cause lasts, the first real request reports it.
		prewarmTimer = setTimeout(() => prewarm().catch(() => {}), delayMs).unref();
	}

	if (!host.settings().voiceFeaturesOnly) routeCodex(pi);
	registerFastCommand(host);
	continueOpenTurns(host);
	if (liveReportPath) {
		pi.registerFlag(LIVE_CHECK, { type: "boolean" });
		pi.registerCommand(LIVE_CHECK, {
			async handler(_words, ctx) {
				const { writeLiveReport } = await import("./live-check.ts");
				await writeLiveReport(liveReportPath, host, ctx, await loadTransport(), carries);
			},
		});
	}
	checkTurnsAreRecognised(host, carries, () => session?.transport?.lastTurn() !== undefined);
	host.onChange((ctx) => {
		const id = ctx.sessionManager.getSessionId();
		const starting = session?.id !== id;
		if (starting) openSession(id);
		if (ctx.model && host.profile().wire && !routeProvider(pi, ctx, ctx.model))
			host.warnOnce("This Pi hides who streams a provider, so prewarm, native compaction and hosted tools are off.");
		// Print and JSON modes have their prompt already, so a prewarm helps them only if their start is slow.
		prewarmSoon(starting && ctx.hasUI ? 0 : PREWARM_DELAY_MS);
		// Load the transport now, while the rest of Pi starts, so that the first request need not wait for it.
		if (session?.transport || host.profile().wire)
			loadTransport()
				.then(({ diagnostics }) => diagnostics.draw())
				.catch((error) => host.tell(`pi-codex: ${errorMessage(error)}`, "warning"));
	});
	pi.on("thinking_level_select", () => prewarmSoon(PREWARM_DELAY_MS));
	pi.on("agent_settled", () => {
		session?.transport?.endTurn();
		session?.transport?.keepalive.start();
	});
	const stopKeepalive = () => session?.transport?.keepalive.stop();
	pi.on("agent_start", () => {
		clearTimeout(prewarmTimer);
		stopKeepalive();
	});
	pi.on("session_compact", stopKeepalive);
	pi.on("session_tree", stopKeepalive);
	pi.on("session_shutdown", closeSession);
	// Pi's cache warmer counts on a reply being capped at one token, which these routes cannot do.
	pi.on("cache_warming_decision", () => {
		const { wire } = host.profile();
		return wire?.endpoint === "codex" || wire?.lite ? { action: "stop" } : undefined;
	});

	return {
		use: (added) => void registered.hooks.push(added),
		carries,
		paused: (model) => session?.transport?.paused(model) ?? [],
		pauseCompaction: (model) => session?.transport?.pauseCompaction(model),
		foreseeTools: (foresee) => void registered.toolForecasts.push(foresee),
		lastTurn: () => session?.transport?.lastTurn(),
		send: async (request) => (await loadTransport()).send(request),
		toItems: async (model, messages) => (await loadTransport()).toItems(model, messages),
	};
}
