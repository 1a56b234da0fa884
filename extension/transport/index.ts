import { lazyStream, registerSessionResourceCleanup } from "@earendil-works/pi-ai";
import { isOffline } from "../../src/common/environment.ts";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import type { Bridge } from "./bridge.ts";
import { registerFastCommand } from "./fast.ts";
import { continueOpenTurns } from "./open-turns.ts";
import { editRequestsThatPiSends } from "./pi-requests.ts";
import { type Handler, nativeCodec, route, routeCodex, sessionHandlers } from "./routes.ts";
import type { Transport, TransportHooks } from "./service.ts";

export type * from "./service.ts";

/** Cycling through models or efforts should not open a socket for each, nor should a prewarm hold up a ready prompt. */
const PREWARM_DELAY_MS = 300;

export function registerTransport(host: Host): Transport {
	const { pi } = host;
	const hooks: TransportHooks[] = [];
	let session: { id: string; leave(): void; loading?: Promise<Bridge>; bridge?: Bridge } | undefined;
	let prewarmTimer: NodeJS.Timeout | undefined;

	async function bridge(): Promise<Bridge> {
		const owner = session;
		if (!owner) throw new UserError("No session is running.");
		owner.loading ??= import("./bridge.ts").then(({ createBridge }) => {
			owner.bridge = createBridge(host, hooks);
			if (session !== owner) owner.bridge.close();
			return owner.bridge;
		});
		return owner.loading;
	}

	const carries: Transport["carries"] = (model) =>
		!!host.profileFor(model).wire && !!nativeCodec(liveContext(host), model);

	function open(id: string): void {
		close();
		const handler: Handler = (call) => {
			if (!host.profileFor(call.model).wire) return undefined;
			return session?.bridge?.stream(call, id) ?? lazyStream(call.model, async () => (await bridge()).stream(call, id));
		};
		const handlers = sessionHandlers().set(id, handler);
		// A host that embeds Pi may dispose of a session without shutting it down.
		const unregister = registerSessionResourceCleanup((disposed = id) => disposed === id && close());
		function leave(): void {
			unregister();
			if (handlers.get(id) === handler) handlers.delete(id);
		}
		session = { id, leave };
	}

	function close(): void {
		clearTimeout(prewarmTimer);
		session?.leave();
		session?.bridge?.close();
		session = undefined;
	}

	function prewarmSoon(delayMs: number): void {
		clearTimeout(prewarmTimer);
		if (!host.profile().wire?.prewarm) return;
		const prewarm = async () => {
			const { model, isIdle } = liveContext(host);
			// A run counts as started while extensions still prepare its first request.
			const waiting = isIdle() || !session?.bridge?.lastTurn();
			if (model && waiting && mayReach(model.baseUrl)) await (await bridge()).prewarm(model);
		};
		// The first real request meets the same fault, and reports it.
		prewarmTimer = setTimeout(() => prewarm().catch(() => {}), delayMs).unref();
	}

	if (!host.settings().voiceFeaturesOnly) routeCodex(pi);
	registerFastCommand(host);
	continueOpenTurns(host);
	editRequestsThatPiSends(host, carries);
	host.onChange((ctx) => {
		const id = ctx.sessionManager.getSessionId();
		const starting = session?.id !== id;
		if (starting) open(id);
		if (ctx.model && host.profile().wire) route(pi, ctx, ctx.model);
		// Print and JSON modes have their prompt already, so they gain only when something slows their start.
		prewarmSoon(starting && ctx.hasUI ? 0 : PREWARM_DELAY_MS);
		// Loading now overlaps with the rest of Pi's start.
		if (session?.bridge || host.profile().wire)
			bridge()
				.then(({ diagnostics }) => diagnostics.draw())
				.catch((error) => host.tell(`pi-codex: ${errorMessage(error)}`, "warning"));
	});
	pi.on("thinking_level_select", () => prewarmSoon(PREWARM_DELAY_MS));
	pi.on("agent_settled", () => {
		session?.bridge?.endTurn();
		session?.bridge?.keepalive.start();
	});
	const stopKeepalive = () => session?.bridge?.keepalive.stop();
	pi.on("agent_start", () => {
		clearTimeout(prewarmTimer);
		stopKeepalive();
	});
	pi.on("session_compact", stopKeepalive);
	pi.on("session_tree", stopKeepalive);
	pi.on("session_shutdown", close);
	// These routes cannot cap a reply at one token, which the warmer counts on.
	pi.on("cache_warming_decision", () => {
		const { wire } = host.profile();
		return wire?.endpoint === "codex" || wire?.lite ? { action: "stop" } : undefined;
	});

	return {
		use: (added) => void hooks.push(added),
		carries,
		foreseeTools: () => {},
		lastTurn: () => session?.bridge?.lastTurn(),
		send: async (request) => (await bridge()).send(request),
		toItems: async (model, messages) => (await bridge()).toItems(model, messages),
	};
}

/** `PI_OFFLINE` forbids network use that nobody asked for. */
function mayReach(url: string): boolean {
	return !isOffline() || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}
