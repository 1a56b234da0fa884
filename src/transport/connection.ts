/** One Responses socket. It carries one request at a time, and the server remembers only its latest response. */
import type WebSocket from "ws";
import type { Baseline } from "./continuation.ts";
import { finishes, parseEvent } from "./events.ts";
import { Failure, timeoutFailure } from "./failure.ts";
import { RepeatFilter } from "./repeats.ts";
import type { Delivery, HeaderMap, StreamEvent } from "./types.ts";
import { openSocket } from "./websocket.ts";

/** The server closes a socket at 60 minutes, even in mid-response. Replacing it earlier gives each response 15. */
const MAX_AGE_MS = 45 * 60_000;
/** A sleeping laptop or a router can drop an idle socket silently, so after this long a ping goes with the request. */
const PING_AFTER_IDLE_MS = 30_000;
const MESSAGE_TOO_BIG = 1009;
const MESSAGE_LIMIT_HEADER = "x-codex-websocket-max-message-bytes";

export class Connection {
	readonly key: string;
	/** Resolves to the handshake's response headers. */
	readonly opened: Promise<HeaderMap>;
	isOpen = false;
	/** The response that the server remembers on this socket, and that the next request may continue. */
	latest?: Baseline;

	readonly #createdAt = Date.now();
	readonly #closing = new AbortController();
	readonly #ageLimit = setTimeout(() => this.#reading || this.close(), MAX_AGE_MS).unref();
	readonly #repeats = new RepeatFilter();
	#socket?: WebSocket;
	#maxMessageBytes = Infinity;
	#usedAt = Date.now();
	#failure?: unknown;
	#reading = false;
	#queue: StreamEvent[] = [];
	#wake = () => {};
	#pongDeadline?: NodeJS.Timeout;

	constructor(key: string, url: string, headers: HeaderMap, timeoutMs: number) {
		this.key = key;
		const prepare = (socket: WebSocket) => this.#listen(socket);
		this.opened = openSocket(url, { headers, timeoutMs, signal: this.#closing.signal, prepare }).then((open) => {
			this.isOpen = true;
			this.#maxMessageBytes = Number(open.headers[MESSAGE_LIMIT_HEADER]) || Infinity;
			return open.headers;
		});
		this.opened.catch((error) => this.close(error));
	}

	get usable(): boolean {
		return !this.#failure && Date.now() - this.#createdAt < MAX_AGE_MS;
	}

	/** Sends a frame at once. The caller stops reading at the last event of its response. */
	send(frame: object, { idleTimeoutMs, connectTimeoutMs }: Delivery): AsyncIterable<StreamEvent[]> {
		if (this.#failure) throw this.#failure;
		const text = JSON.stringify(frame);
		// The server may answer a larger message with a plain reset, which would be retried like a bad network.
		if (text.length * 3 > this.#maxMessageBytes && Buffer.byteLength(text) > this.#maxMessageBytes)
			throw new Failure("too-large", "The request is too large for the WebSocket");
		this.#queue = [];
		this.#reading = true;
		if (Date.now() - this.#usedAt > PING_AFTER_IDLE_MS) {
			this.#socket?.ping();
			this.#pongDeadline = this.#deadline("the WebSocket to answer", connectTimeoutMs);
		}
		this.#socket?.send(text);
		return this.#read(idleTimeoutMs);
	}

	close(reason: unknown = new Failure("network", "WebSocket closed")): void {
		if (this.#failure) return;
		this.#failure = reason;
		clearTimeout(this.#ageLimit);
		clearTimeout(this.#pongDeadline);
		this.#closing.abort(reason);
		this.#wake();
		if (!this.isOpen) return;
		this.#socket?.close(1000);
		// A peer that never answers the close must not keep the process alive.
		setTimeout(() => this.#socket?.terminate(), 250).unref();
	}

	#listen(socket: WebSocket): void {
		this.#socket = socket;
		socket.on("pong", () => clearTimeout(this.#pongDeadline));
		socket.on("message", (data) => this.#receive(data.toString()));
		socket.on("close", (code) => {
			const kind = code === MESSAGE_TOO_BIG ? "too-large" : "network";
			if (this.isOpen) this.close(new Failure(kind, `WebSocket closed ${code}`, { code: `close_${code}` }));
		});
	}

	#receive(text: string): void {
		try {
			const event = parseEvent(text);
			if (this.#repeats.isRepeat(event)) return;
			if (this.#reading) this.#queue.push(event);
			else if (event.type === "error") this.close();
			// Waiting for the event loop lets all that has already arrived join the batch.
			if (finishes(event)) this.#wake();
			else if (this.#queue.length === 1) setImmediate(this.#wake);
		} catch (error) {
			this.close(error);
		}
	}

	#deadline(what: string, ms: number): NodeJS.Timeout {
		return setTimeout(() => this.close(timeoutFailure(what, ms)), ms);
	}

	async *#read(idleTimeoutMs: number): AsyncIterable<StreamEvent[]> {
		try {
			for (;;) {
				if (this.#queue.length === 0 && !this.#failure) {
					const idle = this.#deadline("the response", idleTimeoutMs);
					await new Promise<void>((resolve) => {
						this.#wake = resolve;
					});
					clearTimeout(idle);
				}
				if (this.#queue.length === 0) throw this.#failure;
				clearTimeout(this.#pongDeadline);
				yield this.#queue.splice(0);
			}
		} finally {
			this.#reading = false;
			this.#usedAt = Date.now();
			if (!this.usable) this.close();
		}
	}
}
