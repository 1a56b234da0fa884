/** One session's transport: which lane a request takes, and the requests that no agent loop starts. */
import {
	type Api,
	type AssistantMessageEvent,
	type AssistantMessageEventStream,
	createAssistantMessageEventStream,
	type Message,
	type Model,
	type SimpleStreamOptions,
} from "@earendil-works/pi-ai";
import { explainError, UserError } from "../../src/common/errors.ts";
import { Lane } from "../../src/transport/lane.ts";
import type { Host } from "../host/host.ts";
import { render } from "./codec.ts";
import { createDiagnostics } from "./diagnostics.ts";
import { exchange, type Outcome } from "./exchange.ts";
import { createKeepalive } from "./keepalive.ts";
import { loopCall } from "./own-calls.ts";
import { chooseDelivery, type Job, prepare } from "./prepare.ts";
import { forecast, toPrewarm } from "./prewarm.ts";
import { refusedImageHooks } from "./refused-images.ts";
import { type Call, codecFor } from "./routes.ts";
import type { RequestKind, ResponseReport, SideRequest, TransportHooks } from "./service.ts";

export type Bridge = ReturnType<typeof createBridge>;

/** Conversations of other extensions, such as subagents, that keep a socket between their requests. */
const MAX_GUEST_LANES = 8;

export function createBridge(host: Host, featureHooks: TransportHooks[]) {
	const imageHooks = refusedImageHooks(host);
	const diagnostics = createDiagnostics(host);
	const main = new Lane();
	const guests = new Map<string, Lane>();
	const passing = new Set<Lane>();
	let last: { model: Model<Api>; messages: Message[]; options: SimpleStreamOptions } | undefined;

	function toJob(call: Call, kind: RequestKind): Job {
		const profile = host.profileFor(call.model);
		const { wire } = profile;
		if (!wire) throw new UserError(`${call.model.provider}/${call.model.id} does not use the Codex transport.`);
		const { openai } = host.settings();
		return { ...call, codec: codecFor(call, wire), kind, profile, wire, openai, hooks: [...featureHooks, imageHooks] };
	}

	function guestLane(sessionId: string): Lane {
		const lane = guests.get(sessionId) ?? new Lane();
		guests.delete(sessionId);
		for (const [id, other] of guests) {
			if (guests.size < MAX_GUEST_LANES || other.busy) continue;
			other.close();
			guests.delete(id);
		}
		guests.set(sessionId, lane);
		return lane;
	}

	/** Without a free lane, the request gets one of its own for as long as it takes. */
	async function run(job: Job, wanted: Lane | undefined, forward: (event: AssistantMessageEvent) => void) {
		const lane = wanted && !wanted.busy ? wanted : new Lane();
		if (lane !== wanted) passing.add(lane);
		lane.busy = true;
		try {
			return await exchange({ ...job, turnId: lane.turnId }, lane, {
				forward,
				trace: diagnostics.tracer(job.kind),
				warn: (error) => host.tell(`pi-codex: ${explainError(error)}`, "warning"),
			});
		} finally {
			lane.busy = false;
			if (passing.delete(lane)) lane.close();
		}
	}

	function stream(call: Call, ownSessionId: string): AssistantMessageEventStream {
		const { sessionId, disableContinuation, cacheRetention, maxTokens, onPayload } = call.options;
		// Before Pi had `disableContinuation`, its cache warmer showed only by asking for one token.
		const continues = sessionId && !disableContinuation && cacheRetention !== "none" && maxTokens !== 1;
		// Another extension may borrow the session's id for its cache, but only the agent loop brings Pi's hooks.
		const isTurn = continues && sessionId === ownSessionId && onPayload !== undefined;
		const job = toJob(call, isTurn ? "turn" : "other");
		const lane = isTurn ? main : continues ? guestLane(sessionId) : undefined;
		const events = createAssistantMessageEventStream();
		let started = false;
		const forward = (event: AssistantMessageEvent) => {
			if (event.type !== "start" || !started) events.push(event);
			started = true;
		};
		// Pi appends the reply to its own list while it streams.
		const messages = [...call.context.messages];
		const finish = ({ message }: Outcome) => {
			const reason = message.stopReason;
			if (reason === "stop" || reason === "length" || reason === "toolUse") {
				if (isTurn) last = { model: call.model, messages: [...messages, message], options: call.options };
				if (reason !== "toolUse" && message.endTurn !== false) lane?.endTurn();
				events.push({ type: "done", reason, message });
			} else events.push({ type: "error", reason: reason === "aborted" ? reason : "error", error: message });
			events.end();
		};
		void run(job, lane, forward).then(finish);
		return events;
	}

	function ownCall(model: Model<Api>, messages: Message[]): Promise<Call> {
		return loopCall(host, model, messages, last?.model.provider === model.provider ? last.options : undefined);
	}

	async function send(side: SideRequest): Promise<ResponseReport> {
		const { kind, model = host.context()?.model, edit, reasoning, signal, compactEndpoint } = side;
		if (!model) throw new UserError("No model is selected.");
		const call = await ownCall(model, side.messages);
		const { options } = call;
		if (reasoning) options.reasoning = reasoning === "off" ? undefined : reasoning;
		options.signal = signal;
		options.maxRetries = side.maxRetries ?? options.maxRetries;
		// Another extension's edits are part of the conversation's prefix.
		if (kind !== "other") options.onPayload = last?.options.onPayload;
		const job = { ...toJob(call, kind), compactEndpoint };
		job.hooks.push({ onRequest: edit });
		const outcome = await run(job, side.lane === "session" ? main : undefined, () => {});
		if ("error" in outcome) throw outcome.error;
		return outcome.report;
	}

	async function prewarm(model: Model<Api>): Promise<void> {
		const expected = forecast(host, model);
		const job = toJob(await ownCall(model, expected.messages), "prewarm");
		const { sent } = await prepare(job);
		const delivery = chooseDelivery(job);
		const opening = delivery.transport === "websocket-cached" ? toPrewarm(sent.body, job.wire, expected) : undefined;
		await main.prewarm(sent, delivery, opening, diagnostics.tracer("prewarm"));
	}

	const keepalive = createKeepalive(host, { send, lastTurn: () => last });
	return {
		diagnostics,
		keepalive,
		stream,
		send,
		prewarm,
		endTurn: () => main.endTurn(),
		lastTurn: () => last,
		toItems: async (model: Model<Api>, messages: Message[]) =>
			(await render(toJob(await ownCall(model, messages), "other"))).body.input,
		close(): void {
			keepalive.stop();
			diagnostics.close();
			for (const lane of [main, ...guests.values(), ...passing]) lane.close();
		},
	};
}
