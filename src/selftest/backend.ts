/** A strict Codex backend on loopback, over SSE and WebSocket, that plays scripted replies. */
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { type WebSocket, WebSocketServer } from "ws";
import { errorMessage } from "../common/errors.ts";
import { type Channel, type Item, type Reply, say, toEvents } from "./replies.ts";
import { findRequestFault } from "./validate.ts";

export interface ModelRequest {
	transport: "sse" | "websocket";
	path: string;
	/** Which socket carried it, counted from 1. */
	socket?: number;
	headers: IncomingHttpHeaders;
	/** As it was sent. */
	body: { input: Item[]; previous_response_id?: string; generate?: boolean; [field: string]: unknown };
	/** The whole conversation, with a delta laid on what it continues. */
	input: Item[];
	/** `performance.now()` when it arrived, and when its reply was written. */
	receivedAt: number;
	completedAt?: number;
}

export interface Refusal {
	status: number;
	error: { type?: string; code?: string; message: string; [field: string]: unknown };
	headers?: Record<string, string>;
}

type Answer = Item | Item[] | Reply | Refusal;
export type Step = Answer | ((request: ModelRequest) => Answer | Promise<Answer>);
export type Route = (request: Request) => Response | Promise<Response>;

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
	/** Why each invalid request was refused. */
	readonly refused: string[] = [];
	/** Other endpoints, by method and path, such as `GET /backend-api/wham/usage`. */
	readonly routes = new Map<string, Route>();
	/** Answers once the script has run out. */
	fallback: Step = () => say("done");
	prewarmStep: Step = [];
	/** The token counts of a reply that gives none. */
	usageOf?: (request: ModelRequest, output: Item[]) => Reply["usage"];
	/** May refuse or delay a WebSocket handshake. */
	onHandshake?: (headers: IncomingHttpHeaders) => Refusal | undefined | Promise<Refusal | undefined>;

	readonly #script: Step[] = [];
	readonly #sockets = new WebSocketServer({ noServer: true });
	readonly #server = createServer((request, response) => {
		this.#serveHttp(request, response).catch((error) => response.destroy(error));
	});
	#responses = 0;
	#socketCount = 0;

	static async start(): Promise<Backend> {
		const backend = new Backend();
		backend.#server.on("upgrade", (request, socket, head) => void backend.#upgrade(request, socket, head));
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
	reply(...steps: Step[]): void {
		this.#script.push(...steps);
	}

	close(): void {
		for (const client of this.#sockets.clients) client.terminate();
		this.#server.closeAllConnections();
		this.#server.close();
	}

	async #upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
		socket.on("error", () => {});
		const refusal = await this.onHandshake?.(request.headers);
		if (refusal) {
			const body = JSON.stringify({ error: refusal.error });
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
				refuse: (refusal) => send({ type: "error", ...refusal }),
				open: (headers) => headers && send({ type: "response.metadata", headers }),
				frame: JSON.stringify,
				write: (frames) => {
					for (const frame of frames) client.send(frame);
				},
				end: () => {},
				cut: (code) => (code ? client.close(code) : client.terminate()),
			};
			client.on("error", () => {});
			client.on("message", (data) => void this.#answer(peer, data));
		});
	}

	async #serveHttp(request: IncomingMessage, response: ServerResponse): Promise<void> {
		const sent = await buffer(request);
		const bytes = request.headers["content-encoding"] === "zstd" ? zstdDecompressSync(sent) : sent;
		const url = new URL(request.url ?? "/", this.origin);
		const route = this.routes.get(`${request.method} ${url.pathname}`);
		if (route) {
			const headers = request.headers as Record<string, string>;
			const answer = await route(
				new Request(url.href, { method: request.method, headers, body: bytes.length ? bytes : null }),
			);
			response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.bytes());
		} else if (request.method === "POST" && url.pathname.endsWith("/responses")) {
			const peer: Peer = {
				origin: { transport: "sse", path: url.pathname, headers: request.headers },
				refuse: ({ status, headers, error }) => response.writeHead(status, headers).end(JSON.stringify({ error })),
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
		let code = "invalid_value";
		try {
			const body: ModelRequest["body"] = JSON.parse(String(data));
			const continued = body.previous_response_id ? peer.latest : undefined;
			if (body.previous_response_id && body.previous_response_id !== continued?.id) {
				code = "previous_response_not_found";
				throw new Error(`${body.previous_response_id} was not found`);
			}
			const input = continued ? [...continued.request.input, ...continued.output, ...body.input] : body.input;
			const request = { ...peer.origin, body, input, receivedAt };
			const fault = findRequestFault(request, continued?.request);
			if (fault) throw new Error(fault);
			return request;
		} catch (error) {
			this.refused.push(errorMessage(error));
			peer.refuse({ status: 400, error: { type: "invalid_request_error", code, message: errorMessage(error) } });
			return undefined;
		}
	}

	async #answer(peer: Peer, data: unknown): Promise<void> {
		const request = this.#accept(peer, data);
		if (!request) return;
		const prewarm = request.body.generate === false;
		(prewarm ? this.prewarms : this.requests).push(request);
		const step = prewarm ? this.prewarmStep : (this.#script.shift() ?? this.fallback);
		const answer = typeof step === "function" ? await step(request) : step;
		if ("error" in answer) return peer.refuse(answer as Refusal);

		const reply = "items" in answer ? (answer as Reply) : { items: [answer].flat() as Item[] };
		const id = `resp_${++this.#responses}_${crypto.randomUUID().slice(0, 8)}`;
		peer.latest = { id, request, output: reply.items };
		const events = toEvents(id, { ...reply, usage: reply.usage ?? this.usageOf?.(request, reply.items) });
		peer.open(reply.headers);
		if (reply.deliver) return reply.deliver(events, peer);
		const frames = events.map((event) => peer.frame(event));
		peer.write(frames.slice(0, -1));
		request.completedAt = performance.now();
		peer.write(frames.slice(-1));
		peer.end();
	}
}
