/** A strict Codex backend on loopback, over SSE and WebSocket, that plays scripted replies. */
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { WebSocketServer } from "ws";
import { type Item, type Reply, type StreamEvent, say, toEvents } from "./replies.ts";
import { findFault } from "./validate.ts";

export interface ModelRequest {
	transport: "sse" | "websocket";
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
}

type Answer = Item | Item[] | Reply | Refusal;
export type Step = Answer | ((request: ModelRequest) => Answer | Promise<Answer>);
export type Route = (request: Request) => Response | Promise<Response>;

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

	readonly #script: Step[] = [];
	readonly #sockets = new WebSocketServer({ noServer: true });
	readonly #server = createServer((request, response) => void this.#serveHttp(request, response));
	#responses = 0;

	static async start(): Promise<Backend> {
		const backend = new Backend();
		backend.#server.on("upgrade", (request, socket, head) =>
			backend.#sockets.handleUpgrade(request, socket, head, (client) => {
				// Like the service, a socket remembers only its latest response.
				const latest = new Map<string, Item[]>();
				client.on("message", async (data) => {
					const answer = await backend.#answer("websocket", request.headers, JSON.parse(String(data)), latest);
					for (const event of Array.isArray(answer) ? answer : [{ type: "error", ...answer }])
						client.send(JSON.stringify(event));
				});
			}),
		);
		await new Promise<void>((resolve) => backend.#server.listen(0, "127.0.0.1", resolve));
		return backend;
	}

	get origin(): string {
		return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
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
			const answer = await this.#answer("sse", request.headers, JSON.parse(bytes.toString()), new Map());
			if (!Array.isArray(answer))
				return void response.writeHead(answer.status).end(JSON.stringify({ error: answer.error }));
			response.writeHead(200, { "content-type": "text/event-stream" });
			response.end(answer.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
		} else response.writeHead(404).end();
	}

	async #answer(
		transport: ModelRequest["transport"],
		headers: IncomingHttpHeaders,
		body: ModelRequest["body"],
		latest: Map<string, Item[]>,
	): Promise<StreamEvent[] | Refusal> {
		const receivedAt = performance.now();
		const earlier = body.previous_response_id ? latest.get(body.previous_response_id) : [];
		if (!earlier) return this.#refuse("previous_response_not_found", `${body.previous_response_id} was not found`);
		const request: ModelRequest = { transport, headers, body, input: [...earlier, ...body.input], receivedAt };
		const fault = findFault(request.input);
		if (fault) return this.#refuse("invalid_value", fault);

		const prewarm = body.generate === false;
		(prewarm ? this.prewarms : this.requests).push(request);
		const step = prewarm ? [] : (this.#script.shift() ?? this.fallback);
		const answer = typeof step === "function" ? await step(request) : step;
		if ("error" in answer) return answer as Refusal;
		const reply = "items" in answer ? (answer as Reply) : { items: [answer].flat() as Item[] };
		const id = `resp_${++this.#responses}_${crypto.randomUUID().slice(0, 8)}`;
		latest.clear();
		latest.set(id, [...request.input, ...reply.items]);
		const events = toEvents(id, reply);
		request.completedAt = performance.now();
		return events;
	}

	#refuse(code: string, message: string): Refusal {
		this.refused.push(message);
		return { status: 400, error: { type: "invalid_request_error", code, message } };
	}
}
