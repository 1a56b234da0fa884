/**
 * The Responses transport: it gets a request to the server and a whole response back, whatever the network does.
 * This file is the client for one conversation, which owns the socket and what the server remembers on it.
 *
 * A body is mended and laid out. It then goes on the socket, as a delta (only what follows the previous response) or in
 * full, or over HTTP with server-sent events (SSE). Events come back in batches. A failed attempt is retried here. A
 * refused request goes back to the caller, which sends it again with fewer of our additions to Pi's request.
 *
 * - The wire format: `types.ts`, `headers.ts`, and `frames.ts` for what differs on a socket.
 * - Shaping a body: `repair.ts`, `images.ts`, `refused-images.ts`, `strict.ts`, `layout.ts`.
 *   `pi-requests.ts` has the part of this that applies when Pi's own transport sends the request.
 * - Sending: `connection.ts` and `websocket.ts`, `sse.ts`, `proxy.ts`, and `continuation.ts` for deltas.
 * - Reading: `events.ts`, `repeats.ts`, `pricing.ts`.
 * - Failing: `failure.ts` names the cause, `recovery.ts` retries, `ladder.ts` gives up extras.
 * - Diagnostics: `trace.ts`, `log.ts`, `log-report.ts`.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { Connection } from "./connection.ts";
import { type Baseline, type Change, findChange, toDelta } from "./continuation.ts";
import { eventHeaders, readResponse } from "./events.ts";
import { eventFailure, Failure } from "./failure.ts";
import { handshakeHeaders, serverAndLogin, socketKey, toFrame } from "./frames.ts";
import { MODEL_HEADER, TURN_STATE } from "./headers.ts";
import { type AttemptStage, createRecovery } from "./recovery.ts";
import type { Trace, TransportName } from "./trace.ts";
import type {
	Delivery,
	FinishedResponse,
	HeaderMap,
	IncomingResponse,
	Item,
	RequestBody,
	StreamEvent,
	WireRequest,
} from "./types.ts";

export interface ResponseListener {
	/** A new attempt has been sent. The listener must discard the events of any earlier attempt. */
	begin(): Promise<void> | void;
	/** Once for each attempt that the server answered, before its events. */
	answered(status: number, headers: HeaderMap): Promise<void> | void;
	events(events: StreamEvent[]): Promise<void> | void;
	/** The socket has failed, and the request goes on over SSE. */
	fellBack(failure: Failure): void;
	trace(trace: Trace): void;
}

/** A new socket takes about this long, so a request waits no longer for a prewarm. */
const MAX_PREWARM_WAIT_MS = 750;
const FIRST_SOCKET_PAUSE_MS = 30_000;
const LONGEST_SOCKET_PAUSE_MS = 10 * 60_000;
const UPGRADE_REQUIRED = 426;

interface Attempt {
	number: number;
	transport: TransportName;
	stage: AttemptStage;
	request: WireRequest;
	delivery: Delivery;
	listener: ResponseListener;
	/** How the request differs from this client's previous one and its response, if it does not simply extend them. */
	change: Change | undefined;
}

export class ConversationClient {
	/** Set by the caller, from before it builds a request until the response has ended. */
	busy = false;
	turnId = crypto.randomUUID();
	#connection?: Connection;
	/** The latest finished request and its response, over either transport. */
	#last?: Baseline;
	#serverAndLogin?: string;
	#turnState?: string;
	#prewarming?: Promise<unknown>;
	/** Fallbacks since a socket last carried a response. */
	#fallbacks = 0;
	/** The time until which the socket is left alone after a fallback. */
	#sseUntil = 0;
	#closed = false;

	/** Sends a request until it has a whole response, or throws the `Failure` that ended the attempts. */
	async send(request: WireRequest, delivery: Delivery, listener: ResponseListener): Promise<FinishedResponse> {
		const closeSocket = () => this.#closeSocket();
		delivery.signal?.addEventListener("abort", closeSocket);
		try {
			this.#adoptLogin(request);
			if (this.#prewarming) await this.#awaitPrewarm();
			return await this.#sendWithRecovery(request, delivery, listener);
		} finally {
			delivery.signal?.removeEventListener("abort", closeSocket);
		}
	}

	/** Opens the socket that `request` will need, and sends `opening` without generating, so that the request can be a delta. */
	async prewarm(
		request: WireRequest,
		delivery: Delivery,
		opening: RequestBody | undefined,
		trace: ResponseListener["trace"],
	) {
		await this.#prewarming;
		if (this.busy || this.#closed || this.#prewarming) return;
		this.#adoptLogin(request);
		if (this.#transportFor(delivery) === "sse") return;
		const connection = this.#connect(request, delivery);
		const { latest, isOpen } = connection;
		// The socket already holds the conversation, or an earlier prewarm that is still right.
		if (latest && (latest === this.#last || (opening && !findChange(latest, opening)))) return;
		await connection.opened;
		if (this.busy || this.#prewarming || connection.latest !== latest) return;
		if (opening) {
			const frame = toFrame(request.headers, { ...opening, generate: false });
			const warming = readResponse(connection.send(frame, delivery)).then(({ id, output }) => {
				connection.latest = id ? { responseId: id, body: opening, output } : undefined;
			});
			this.#prewarming = warming
				.catch((error) => connection.close(error))
				.finally(() => {
					this.#prewarming = undefined;
				});
			await warming;
		}
		trace({ event: "prewarm-ready", transport: "websocket", socket: isOpen ? "reused" : "new" });
	}

	/** The user's turn is over. After a single fallback, the next turn tries the socket again. */
	endTurn(): void {
		this.turnId = crypto.randomUUID();
		this.#turnState = undefined;
		if (this.#fallbacks === 1 && this.#sseUntil < Infinity) this.#sseUntil = 0;
	}

	close(): void {
		this.#closed = true;
		this.#closeSocket();
	}

	#closeSocket(): void {
		this.#connection?.close();
		this.#connection = undefined;
	}

	/** Starts afresh when the request goes to another server or account than the one before it. */
	#adoptLogin(request: WireRequest): void {
		const login = serverAndLogin(request);
		if (login === this.#serverAndLogin) return;
		this.#serverAndLogin = login;
		this.#turnState = undefined;
		this.#fallbacks = 0;
		this.#sseUntil = 0;
		this.#closeSocket();
	}

	#transportFor({ transport }: Delivery): TransportName {
		return transport === "sse" || Date.now() < this.#sseUntil ? "sse" : "websocket";
	}

	#connect(request: WireRequest, { connectTimeoutMs }: Delivery): Connection {
		const key = socketKey(request);
		if (this.#connection?.key !== key || !this.#connection.usable) this.#closeSocket();
		this.#connection ??= new Connection(key, request.url, handshakeHeaders(request), connectTimeoutMs);
		return this.#connection;
	}

	async #awaitPrewarm(): Promise<void> {
		const deadline = setTimeout(() => this.#closeSocket(), MAX_PREWARM_WAIT_MS);
		await this.#prewarming;
		clearTimeout(deadline);
	}

	async #sendWithRecovery(
		request: WireRequest,
		delivery: Delivery,
		listener: ResponseListener,
	): Promise<FinishedResponse> {
		const recover = createRecovery(delivery);
		const change = this.#last && !request.unary ? findChange(this.#last, request.body) : undefined;
		for (let number = 1, transport = this.#transportFor(delivery); ; number++) {
			const attempt: Attempt = { number, transport, stage: "sse", request, delivery, listener, change };
			try {
				delivery.signal?.throwIfAborted();
				if (this.#closed) throw new Error("The session has ended.");
				return await this.#attempt(attempt);
			} catch (error) {
				if (transport === "websocket") this.#closeSocket();
				if (delivery.signal?.aborted || this.#closed || !(error instanceof Failure)) throw error;
				const remedy = recover(error, attempt.stage);
				const facts = { failure: error.kind, code: error.code, status: error.status };
				if (remedy === "fail") {
					listener.trace({ event: "failure", transport, ...facts });
					throw error;
				}
				if (remedy === "fallback") {
					listener.trace({ event: "fallback", from: "websocket", to: "sse", reason: error.kind });
					listener.fellBack(error);
					this.#fallBack(error);
					transport = "sse";
				} else {
					listener.trace({ event: "retry", transport, attempt: number + 1, delay_ms: remedy, ...facts });
					if (remedy > 0) await sleep(remedy, undefined, { signal: delivery.signal });
				}
			}
		}
	}

	#fallBack({ status }: Failure): void {
		const pause = Math.min(LONGEST_SOCKET_PAUSE_MS, FIRST_SOCKET_PAUSE_MS * 2 ** this.#fallbacks++);
		this.#sseUntil = status === UPGRADE_REQUIRED ? Infinity : Date.now() + pause;
	}

	async #attempt(attempt: Attempt): Promise<FinishedResponse> {
		const { request, listener, transport } = attempt;
		const state = request.echoTurnState && this.#turnState;
		const headers = state ? { ...request.headers, [TURN_STATE]: state } : request.headers;
		let incoming: IncomingResponse;
		try {
			incoming = await (transport === "sse" ? this.#post(attempt, headers) : this.#sendFrame(attempt, headers));
		} catch (error) {
			if (error instanceof Failure && error.status) await listener.answered(error.status, error.headers ?? {});
			throw error;
		}
		await listener.begin();
		const response = await readResponse(this.#observe(incoming, listener));

		const compacted = request.unary || request.body.input.at(-1)?.type === "compaction_trigger";
		this.#last = { responseId: response.id, body: request.body, output: response.output, compacted };
		if (transport === "websocket") {
			this.#fallbacks = 0;
			const continuable = response.id && response.status !== "incomplete";
			if (this.#connection) this.#connection.latest = continuable ? this.#last : undefined;
		}
		const { input_tokens = 0, output_tokens = 0, input_tokens_details: cache } = response.usage ?? {};
		const [cache_read, cache_write] = [cache?.cached_tokens ?? 0, cache?.cache_write_tokens ?? 0];
		listener.trace({ event: "usage", transport, input_tokens, cache_read, cache_write, output_tokens });
		return response;
	}

	async #post(attempt: Attempt, headers: HeaderMap): Promise<IncomingResponse> {
		const { postRequest } = await import("./sse.ts");
		traceRequest(attempt, "sent over SSE", attempt.request.body.input);
		return postRequest({ ...attempt.request, headers }, attempt.delivery);
	}

	async #sendFrame(attempt: Attempt, headers: HeaderMap): Promise<IncomingResponse> {
		const { request, delivery } = attempt;
		const connection = this.#connect(request, delivery);
		const reused = connection.isOpen;
		attempt.stage = "handshake";
		const handshake = await connection.opened;
		// Only the model stays true for a socket's later responses. Limits and turn state are out of date by then.
		const model = handshake[MODEL_HEADER];
		const responseHeaders = reused ? { ...(model && { [MODEL_HEADER]: model }) } : handshake;
		attempt.stage = reused ? "reused" : "new";

		const { latest } = connection;
		const change = latest && latest !== this.#last ? findChange(latest, request.body) : attempt.change;
		const deltasOn = delivery.transport === "websocket-cached";
		const body = deltasOn && latest && !change ? toDelta(latest, request.body) : request.body;
		const batches = connection.send(toFrame(headers, body), delivery);
		const whyInFull = deltasOn
			? (change?.reason ?? (this.#last && !reused ? "new socket" : "no previous response"))
			: "deltas off";
		traceRequest(attempt, body === request.body ? whyInFull : "delta", body.input);
		return { headers: responseHeaders, batches };
	}

	/** Passes each batch to the listener, and keeps the first turn state that the server issues in a turn. */
	async *#observe({ headers, batches }: IncomingResponse, listener: ResponseListener): AsyncIterable<StreamEvent[]> {
		let first = true;
		this.#turnState ??= headers[TURN_STATE];
		for await (const events of batches) {
			if (first) {
				const refusal = events[0] && eventFailure(events[0]);
				await listener.answered(refusal?.status ?? 200, { ...headers, ...refusal?.headers });
				first = false;
			}
			for (const event of events) this.#turnState ??= eventHeaders(event)?.[TURN_STATE];
			await listener.events(events);
			yield events;
		}
	}
}

function traceRequest({ listener, transport, number, stage, request, change }: Attempt, how: string, sent: Item[]) {
	listener.trace({
		event: "request",
		transport,
		attempt: number,
		socket: stage === "new" || stage === "reused" ? stage : undefined,
		continuation: how,
		previous_response_id: how === "delta",
		full_input_items: request.body.input.length,
		sent_input_items: sent.length,
		model: request.body.model,
		change: change && (change.detail ?? change.reason),
	});
}
