/**
 * A strict Codex backend on loopback, over SSE and WebSocket, that plays scripted replies. The tests and `doctor` use it.
 *
 * A request passes the gate (login, region, Cloudflare), is checked for faults, is turned down if it uses a capability
 * that the backend was told to lack, and otherwise gets the next step of the script.
 *
 * - `validate.ts`: the faults for which the service always refuses a request.
 * - `refusals.ts`: the service's refusals as they look on the wire, and the capabilities that it may lack.
 * - `replies.ts`: scripted items and their event streams. `fill.ts`: what strict mode does to a call's arguments.
 * - `inspect.ts`: reads a recorded request. `account.ts`: a login that exists only here.
 * - `conversation.ts` and `run.ts`: the self-test, which plays the model for a real Pi. `guards.ts`: its
 *   check that guards can block a call.
 */
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { type WebSocket, WebSocketServer } from "ws";
import { errorMessage } from "../common/errors.ts";
import { fillOptionalFields } from "./fill.ts";
import type { ModelRequest } from "./inspect.ts";
import {
	badRequest,
	CAPABILITIES,
	type Capability,
	CHALLENGE,
	hasLibraryUserAgent,
	type Refusal,
	ROUTE_NOT_SHARED,
	refusalStands,
	TOO_LARGE,
} from "./refusals.ts";
import { type Channel, type Item, type Reply, say, toEvents } from "./replies.ts";
import { findRegionFault, findRequestFault, refusalFor } from "./validate.ts";

type Answer = Item | Item[] | Reply | Refusal;
/** How the backend answers one request. */
export type ScriptedReply = Answer | ((request: ModelRequest) => Answer | Promise<Answer>);
type EndpointHandler = (request: Request) => Response | Promise<Response>;

/** One side of an exchange: a socket, or the response to a POST. */
interface Peer extends Channel {
	origin: Pick<ModelRequest, "transport" | "path" | "socket" | "headers">;
	refuse(refusal: Refusal): void;
	/** Like the service, a socket remembers only its latest response. */
	latest?: { id: string; request: ModelRequest; output: Item[] };
}

export class Backend {
	/** Requests that asked for a reply, in order. */
	readonly requests: ModelRequest[] = [];
	readonly prewarms: ModelRequest[] = [];
	/** Why each invalid request was refused. These are the client's faults. */
	readonly refused: string[] = [];
	/**
	 * Valid requests that were turned down for a lacking capability or their size, or as a plainer form of a
	 * request that the script refused. They use up no step.
	 */
	readonly declined: ModelRequest[] = [];
	/** Requests that use one of these are declined. */
	readonly lacks = new Set<Capability>();
	/** Declines with an error that says nothing about the cause. */
	vague = false;
	/** Fills in the optional fields of every function call, also where the tool says `strict: false`. */
	alwaysFills = false;
	/** Cloudflare challenges every request. */
	challenges = false;
	/** A larger conversation is declined with 413. */
	maxBodyBytes = Infinity;
	/** Named in the handshake. A larger message gets a reset. */
	maxMessageBytes = 16 * 2 ** 20;
	/** Other endpoints, by method and path, such as `GET /backend-api/wham/usage`. */
	readonly routes = new Map<string, EndpointHandler>();
	/** Answers once the script has run out. */
	fallback: ScriptedReply = () => say("done");
	prewarmStep: ScriptedReply = [];
	/** The token counts of a reply that gives none. */
	usageOf?: (request: ModelRequest, output: Item[]) => Reply["usage"];
	/** May refuse or delay a WebSocket handshake. */
	onHandshake?: (headers: IncomingHttpHeaders) => Refusal | undefined | Promise<Refusal | undefined>;

	readonly #script: ScriptedReply[] = [];
	readonly #sockets = new WebSocketServer({ noServer: true });
	readonly #server = createServer((request, response) => {
		this.#serveHttp(request, response).catch((error) => response.destroy(error));
	});
	/** The latest scripted refusal, which also answers plainer forms of its request, and the latest request that got it. */
	#standing?: { refusal: Refusal; request: ModelRequest };
	#responses = 0;
	#socketCount = 0;

	static async start(): Promise<Backend> {
		const backend = new Backend();
		backend.#server.on("upgrade", (request, socket, head) => void backend.#upgrade(request, socket, head));
		backend.#sockets.on("headers", (lines) =>
			lines.push(`x-codex-websocket-max-message-bytes: ${backend.maxMessageBytes}`),
		);
		await new Promise<void>((resolve) => backend.#server.listen(0, "127.0.0.1", resolve));
		return backend;
	}

	get origin(): string {
		return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
	}

	get openSockets(): ReadonlySet<WebSocket> {
		return this.#sockets.clients;
	}

	/** Queues one step for each coming request. */
	reply(...steps: ScriptedReply[]): void {
		this.#script.push(...steps);
	}

	close(): void {
		for (const client of this.#sockets.clients) client.terminate();
		this.#server.closeAllConnections();
		this.#server.close();
	}

	/** The refusals that come before any endpoint looks at a request. */
	#gate({ url = "", headers }: IncomingMessage): Refusal | undefined {
		if (this.challenges || (url.startsWith("/backend-api/") && hasLibraryUserAgent(headers))) return CHALLENGE;
		const signedInWithChatGpt = url.startsWith("/v1/") && headers.authorization?.startsWith("Bearer eyJ");
		if (signedInWithChatGpt && !/^\/v1\/(responses|models|realtime\?.*)$/.test(url)) return ROUTE_NOT_SHARED;
		return findRegionFault(url, headers);
	}

	async #upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
		socket.on("error", () => {});
		const refusal = this.#gate(request) ?? (await this.onHandshake?.(request.headers));
		if (refusal) {
			const body = bodyOf(refusal);
			const headers = { ...refusal.headers, connection: "close", "content-length": Buffer.byteLength(body) };
			const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
			return void socket.end([`HTTP/1.1 ${refusal.status} Refused`, ...lines, "", body].join("\r\n"));
		}
		this.#sockets.handleUpgrade(request, socket, head, (client) => {
			const send = (event: object) => client.send(JSON.stringify(event));
			const peer: Peer = {
				origin: {
					transport: "websocket",
					path: request.url ?? "",
					socket: ++this.#socketCount,
					headers: request.headers,
				},
				refuse: ({ status, error, headers }) => send({ type: "error", status, error, headers }),
				open: (headers) => headers && send({ type: "response.metadata", headers }),
				frame: JSON.stringify,
				write: (frames) => {
					for (const frame of frames) client.send(frame);
				},
				end: () => {},
				cut: (code) => (code ? client.close(code) : client.terminate()),
			};
			client.on("error", () => {});
			client.on("message", (data: Buffer) => {
				if (data.length > this.maxMessageBytes) client.terminate();
				else void this.#answer(peer, data);
			});
		});
	}

	async #serveHttp(request: IncomingMessage, response: ServerResponse): Promise<void> {
		const sent = await buffer(request);
		const bytes = request.headers["content-encoding"] === "zstd" ? zstdDecompressSync(sent) : sent;
		const url = new URL(request.url ?? "/", this.origin);
		const route = this.routes.get(`${request.method} ${url.pathname}`);
		const refuse = (refusal: Refusal) => void response.writeHead(refusal.status, refusal.headers).end(bodyOf(refusal));
		const stopped = this.#gate(request);
		if (stopped) refuse(stopped);
		else if (route) {
			const headers = request.headers as Record<string, string>;
			const answer = await route(
				new Request(url.href, { method: request.method, headers, body: bytes.length ? bytes : null }),
			);
			response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.bytes());
		} else if (request.method === "POST" && url.pathname.endsWith("/responses")) {
			const peer: Peer = {
				origin: { transport: "sse", path: url.pathname, headers: request.headers },
				refuse,
				open: (headers) => response.writeHead(200, { "content-type": "text/event-stream", ...headers }),
				frame: (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`,
				write: (frames) => response.write(Buffer.concat(frames.map((frame) => Buffer.from(frame)))),
				end: () => response.end(),
				cut: () => response.destroy(),
			};
			await this.#answer(peer, bytes);
		} else response.writeHead(404).end();
	}

	/** The request, once it is found valid. */
	#accept(peer: Peer, data: unknown): ModelRequest | undefined {
		const receivedAt = performance.now();
		let refusal: Refusal | undefined;
		try {
			const body: ModelRequest["body"] = JSON.parse(String(data));
			const continued = body.previous_response_id ? peer.latest : undefined;
			if (body.previous_response_id && body.previous_response_id !== continued?.id) {
				refusal = badRequest(`${body.previous_response_id} was not found`, { code: "previous_response_not_found" });
				throw new Error(refusal.error.message);
			}
			const input = continued ? [...continued.request.input, ...continued.output, ...body.input] : body.input;
			const request = { ...peer.origin, body, input, receivedAt };
			const fault = findRequestFault(request, continued?.request);
			if (fault) throw new Error(fault);
			return request;
		} catch (error) {
			this.refused.push(errorMessage(error));
			peer.refuse(refusal ?? refusalFor(errorMessage(error)));
			return undefined;
		}
	}

	#reasonToDecline(request: ModelRequest): Refusal | undefined {
		if (this.maxBodyBytes < Infinity && JSON.stringify(request.input).length > this.maxBodyBytes) return TOO_LARGE;
		const lacking = [...this.lacks].map((name) => CAPABILITIES[name]).find(({ usedBy }) => usedBy(request));
		if (lacking) return this.vague ? badRequest("Bad Request") : lacking.refusal;
		if (request.body.generate === false) return undefined;
		const standing = this.#standing;
		const stands = standing && refusalStands(standing.refusal, standing.request, request);
		this.#standing = stands ? { ...standing, request } : undefined;
		return this.#standing?.refusal;
	}

	async #answer(peer: Peer, data: unknown): Promise<void> {
		const request = this.#accept(peer, data);
		if (!request) return;
		const refusal = this.#reasonToDecline(request);
		if (refusal) {
			this.declined.push(request);
			return peer.refuse(refusal);
		}
		const prewarm = request.body.generate === false;
		(prewarm ? this.prewarms : this.requests).push(request);
		const step = prewarm ? this.prewarmStep : (this.#script.shift() ?? this.fallback);
		const answer = typeof step === "function" ? await step(request) : step;
		if ("error" in answer) {
			if (!prewarm) this.#standing = { refusal: answer as Refusal, request };
			return peer.refuse(answer as Refusal);
		}

		const scripted = "items" in answer ? (answer as Reply) : { items: [answer].flat() as Item[] };
		const reply = {
			...scripted,
			items: scripted.items.map((item) => fillOptionalFields(item, request, this.alwaysFills)),
		};
		const id = `resp_${++this.#responses}_${crypto.randomUUID().slice(0, 8)}`;
		peer.latest = { id, request, output: reply.items };
		const usage = reply.usage ?? this.usageOf?.(request, reply.items);
		const events = toEvents(id, { ...reply, usage }, String(request.body.model));
		peer.open(reply.headers);
		if (reply.deliver) return reply.deliver(events, peer);
		const frames = events.map((event) => peer.frame(event));
		peer.write(frames.slice(0, -1));
		request.completedAt = performance.now();
		peer.write(frames.slice(-1));
		peer.end();
	}
}

function bodyOf({ html, error }: Refusal): string {
	return html ?? JSON.stringify({ error });
}
