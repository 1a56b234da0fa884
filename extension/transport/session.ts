/** One session's transport: which client a request uses, and the requests that no agent loop starts. */
import {
	type Api,
	type AssistantMessageEvent,
	type AssistantMessageEventStream,
	createAssistantMessageEventStream,
	type Message,
	type Model,
	type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { UserError } from "../../src/common/errors.ts";
import { ConversationClient } from "../../src/transport/client.ts";
import { createRefusalRecords, pausedExtras, pauseExtra, RefusalLadder } from "../../src/transport/ladder.ts";
import type { Host } from "../host/host.ts";
import { type CodecUnavailable, renderRequest } from "../pi-compat/borrowed-codec.ts";
import { codecFor } from "../pi-compat/provider-routes.ts";
import { callCodec, type ProviderCall } from "../pi-compat/stream-entry.ts";
import { callerOf, inheritPayloadHooks } from "../pi-compat/turn-requests.ts";
import { createDiagnostics } from "./diagnostics.ts";
import { exchange, type Outcome, tellOfRefusal } from "./exchange.ts";
import { createKeepalive } from "./keepalive.ts";
import { callLikeAgentLoop } from "./own-calls.ts";
import { chooseDelivery, prepare, type RequestPlan } from "./prepare.ts";
import { forecastOpening, toPrewarm } from "./prewarm.ts";
import { refusedImageHooks } from "./refused-images.ts";
import type { RequestKind, ResponseReport, SideRequest, ToolForecast, TransportHooks } from "./service.ts";

export type SessionTransport = ReturnType<typeof createSessionTransport>;

/** What the other features have registered. */
export interface Registrations {
	hooks: TransportHooks[];
	toolForecasts: (() => ToolForecast)[];
}

/** A guest is a conversation of another extension, such as a subagent. This many keep a socket between requests. */
const MAX_GUEST_CLIENTS = 8;

export function createSessionTransport(host: Host, registered: Registrations) {
	const imageHooks = refusedImageHooks(host);
	const diagnostics = createDiagnostics(host);
	const main = new ConversationClient();
	const guests = new Map<string, ConversationClient>();
	/** Clients that serve a single request. */
	const temporary = new Set<ConversationClient>();
	const refusalsOf = createRefusalRecords();
	/** The agent loop's latest finished request, with its reply as the last message. */
	let lastTurn: { model: Model<Api>; messages: Message[]; options: SimpleStreamOptions } | undefined;
	let codecWorks = true;

	function planRequest(call: ProviderCall, kind: RequestKind): RequestPlan {
		const profile = host.profileFor(call.model);
		const { wire } = profile;
		if (!wire) throw new UserError(`${call.model.provider}/${call.model.id} does not use the Codex transport.`);
		return {
			...call,
			codec: codecFor(call, wire),
			kind,
			profile,
			wire,
			openai: host.settings().openai,
			hooks: [...registered.hooks, imageHooks],
			ladder: new RefusalLadder(refusalsOf(call.model)),
		};
	}

	/** Makes room by closing the idle guests that were used longest ago. */
	function guestClient(sessionId: string): ConversationClient {
		const client = guests.get(sessionId) ?? new ConversationClient();
		guests.delete(sessionId);
		for (const [id, other] of guests) {
			if (guests.size < MAX_GUEST_CLIENTS || other.busy) continue;
			other.close();
			guests.delete(id);
		}
		guests.set(sessionId, client);
		return client;
	}

	/** When the wanted client is busy or there is none, the request gets a temporary one. */
	async function run(
		plan: RequestPlan,
		wanted: ConversationClient | undefined,
		forward: (event: AssistantMessageEvent) => void,
	) {
		const client = wanted && !wanted.busy ? wanted : new ConversationClient();
		if (client !== wanted) temporary.add(client);
		client.busy = true;
		try {
			const trace = diagnostics.tracer(plan.kind);
			return await exchange({ ...plan, turnId: client.turnId }, client, { host, forward, trace });
		} finally {
			client.busy = false;
			if (temporary.delete(client)) client.close();
		}
	}

	function stream(call: ProviderCall, ownSessionId: string): AssistantMessageEventStream {
		const caller = callerOf(call.options, ownSessionId);
		const isTurn = caller === "agent loop";
		const client = isTurn
			? main
			: caller === "other conversation"
				? guestClient(call.options.sessionId ?? "")
				: undefined;
		const events = createAssistantMessageEventStream();
		let started = false;
		const forward = (event: AssistantMessageEvent) => {
			// Each retry starts a new message, but Pi must hear of only one.
			if (event.type !== "start" || !started) events.push(event);
			started = true;
		};
		// Pi appends the reply to its own list while it streams.
		const messages = [...call.context.messages];
		function finish({ message }: Outcome): void {
			const reason = message.stopReason;
			if (reason === "stop" || reason === "length" || reason === "toolUse") {
				if (isTurn) lastTurn = { model: call.model, messages: [...messages, message], options: call.options };
				if (reason !== "toolUse" && message.endTurn !== false) client?.endTurn();
				events.push({ type: "done", reason, message });
			} else events.push({ type: "error", reason: reason === "aborted" ? reason : "error", error: message });
		}
		async function leaveToPi({ message }: CodecUnavailable): Promise<void> {
			codecWorks = false;
			host.warnOnce(`${message} Pi's own transport is used, without prewarm, fast mode or native compaction.`, "codec");
			for await (const event of callCodec(call)) events.push(event);
		}
		void run(planRequest(call, isTurn ? "turn" : "other"), client, forward)
			.then(finish, leaveToPi)
			.finally(() => events.end());
		return events;
	}

	/** For a request that the agent loop does not start. */
	async function planOwnRequest(model: Model<Api>, messages: Message[], kind: RequestKind): Promise<RequestPlan> {
		const earlier = lastTurn?.model.provider === model.provider ? lastTurn.options : undefined;
		return planRequest(await callLikeAgentLoop(host, model, messages, earlier), kind);
	}

	async function send(side: SideRequest): Promise<ResponseReport> {
		const { kind, model = host.context()?.model, edit, reasoning, signal, compactEndpoint } = side;
		if (!model) throw new UserError("No model is selected.");
		const plan = { ...(await planOwnRequest(model, side.messages, kind)), compactEndpoint };
		const { options } = plan;
		if (reasoning) options.reasoning = reasoning === "off" ? undefined : reasoning;
		options.signal = signal;
		options.maxRetries = side.maxRetries ?? options.maxRetries;
		// Another extension's edits are part of the conversation's prefix.
		if (kind !== "other") inheritPayloadHooks(options, lastTurn?.options);
		plan.hooks.push({ onRequest: edit });
		const outcome = await run(plan, kind === "compaction" ? main : undefined, () => {});
		if ("error" in outcome) throw outcome.error;
		return outcome.report;
	}

	async function prewarm(model: Model<Api>): Promise<void> {
		const expected = forecastOpening(
			host,
			model,
			registered.toolForecasts.map((foresee) => foresee()),
		);
		const plan = await planOwnRequest(model, expected.messages, "prewarm");
		const { sent } = await prepare(plan);
		const delivery = chooseDelivery(plan);
		const opening = delivery.transport === "websocket-cached" ? toPrewarm(sent.body, plan.wire, expected) : undefined;
		await main.prewarm(sent, delivery, opening, diagnostics.tracer("prewarm"));
	}

	const keepalive = createKeepalive(host, { send, lastTurn: () => lastTurn });
	return {
		diagnostics,
		keepalive,
		stream,
		send,
		prewarm,
		paused: (model: Model<Api>) => pausedExtras(refusalsOf(model)),
		pauseCompaction(model: Model<Api>): void {
			pauseExtra(refusalsOf(model), "compaction");
			tellOfRefusal(host, model, ["compaction"]);
		},
		planOwnRequest,
		toolDefinitions: () => registered.toolForecasts.flatMap((foresee) => foresee().definitions),
		codecWorks: () => codecWorks,
		endTurn: () => main.endTurn(),
		lastTurn: () => lastTurn,
		toItems: async (model: Model<Api>, messages: Message[]) =>
			(await renderRequest(await planOwnRequest(model, messages, "other"))).body.input,
		close(): void {
			keepalive.stop();
			diagnostics.close();
			for (const client of [main, ...guests.values(), ...temporary]) client.close();
		},
	};
}
