/** The page's link to the server. It notices stalls, reconnects, and repeats each request until it is acknowledged. */
import {
	type FromPhone,
	type PhoneRequest,
	SOCKET_PATH,
	SOCKET_PROTOCOL,
	type ToPhone,
} from "../../../src/voice/phone.ts";
import { Pairing } from "./pairing.ts";

export type LinkState = "connecting" | "online" | "offline" | "unpaired";

/** The pause between a pong and the next ping. */
const PING_MS = 1000;
/** The page says "Offline" when the server has not answered for this long. */
const OFFLINE_MS = 3000;
/** How long a connection may be silent before it is replaced. It doubles with each try, for the sake of slow networks. */
const GIVE_UP_MS = { first: 6000, max: 24_000 };
const RECONNECT_MS = { first: 100, max: 2000 };
/** One second of a call's audio. Any more would arrive too late to be of use. */
const AUDIO_BACKLOG_BYTES = 48_000;

export interface LinkListener {
	/** A connection has opened. What is posted now arrives before the requests that are repeated. */
	opened(): void;
	message(message: ToPhone): void;
	audio(frame: Int16Array): void;
	stateChanged(): void;
}

export class Link {
	state: LinkState = "connecting";

	readonly #listener: LinkListener;
	readonly #pairing = new Pairing();
	readonly #pageId = crypto.randomUUID();
	/** The requests that have not been acknowledged, by number. */
	readonly #outbox = new Map<number, { request: PhoneRequest; resolve(): void; reject(error: Error): void }>();
	#nextNumber = 0;
	#draftVersion = 0;
	#socket: WebSocket | undefined;
	/** The secret of the server that the outbox is meant for. */
	#serverSecret: string | undefined;
	#failures = 0;
	#silentTries = 0;
	/** The timer of the next ping, or while disconnected, of the next try to connect. */
	#nextStep: number | undefined;
	#watchdog: number[] = [];

	constructor(listener: LinkListener) {
		this.#listener = listener;
	}

	/** Connects, with the secret of `link` if it is a pairing link. A working connection is left alone. */
	pair(link = ""): void {
		const offered = this.#pairing.offer(link);
		if (offered || this.state !== "online") this.#connect();
	}

	/** Resolves when the server has carried the request out, and rejects with its error. Offline, it waits. */
	request(request: PhoneRequest): Promise<void> {
		const number = this.#nextNumber++;
		this.post({ type: "request", number, request });
		return new Promise((resolve, reject) => this.#outbox.set(number, { request, resolve, reject }));
	}

	/** Sends a message if there is a connection, and drops it if not. */
	post(message: FromPhone): void {
		if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
	}

	sendAudio(frame: Int16Array<ArrayBuffer>): void {
		const socket = this.state === "online" ? this.#socket : undefined;
		if (socket?.readyState === WebSocket.OPEN && socket.bufferedAmount < AUDIO_BACKLOG_BYTES) socket.send(frame);
	}

	#connect(): void {
		this.#disconnect();
		const { secret } = this.#pairing;
		if (!secret) {
			this.#failOutbox();
			this.#setState("unpaired");
			return;
		}
		const socket = new WebSocket(`wss://${location.host}${SOCKET_PATH}?page=${this.#pageId}`, [
			SOCKET_PROTOCOL,
			secret,
		]);
		let opened = false;
		this.#socket = socket;
		this.#awaitAnswer();
		socket.binaryType = "arraybuffer";
		socket.onopen = () => {
			opened = true;
			this.#opened(secret);
		};
		socket.onmessage = ({ data }) =>
			typeof data === "string" ? this.#receive(JSON.parse(data), secret) : this.#listener.audio(new Int16Array(data));
		socket.onclose = async () => {
			this.#disconnect();
			if (this.state === "online") this.#setState("offline");
			if (!opened) await this.#pairing.check(secret);
			if (!this.#socket) this.#reconnectLater(secret);
		};
	}

	#opened(secret: string): void {
		this.#pairing.accept(secret);
		if (secret !== this.#serverSecret) {
			this.#failOutbox();
			this.#draftVersion = 0;
		}
		this.#serverSecret = secret;
		this.#listener.opened();
		this.#ping();
		for (const [number, { request }] of this.#outbox) this.post({ type: "request", number, request });
	}

	#reconnectLater(triedSecret: string): void {
		const refused = this.#pairing.secret !== triedSecret;
		if (!refused) this.#setState("offline");
		const wait = refused ? 0 : Math.min(RECONNECT_MS.first * 2 ** this.#failures++, RECONNECT_MS.max);
		clearTimeout(this.#nextStep);
		this.#nextStep = setTimeout(() => this.#connect(), wait);
	}

	#disconnect(): void {
		clearTimeout(this.#nextStep);
		this.#stopWatchdog();
		if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
		this.#socket = undefined;
	}

	#receive(message: ToPhone, secret: string): void {
		this.#listener.message(message);
		if (message.type === "draft") {
			this.#draftVersion = message.version;
		} else if (message.type === "pong") {
			this.#failures = this.#silentTries = 0;
			this.#stopWatchdog();
			this.#setState("online");
			this.#nextStep = setTimeout(() => this.#ping(), PING_MS);
		} else if (message.type === "ack") {
			const waiting = this.#outbox.get(message.number);
			this.#outbox.delete(message.number);
			if (message.error === undefined) waiting?.resolve();
			else waiting?.reject(new Error(message.error));
			// A ping may be queued behind a long upload, whose acknowledgements show that the network works.
			if (this.#watchdog.length > 0) this.#awaitAnswer();
		} else if (message.type === "closing") {
			// The last ping confirms the draft.
			this.#ping();
			this.#pairing.refuse(secret);
			this.#connect();
		}
	}

	#ping(): void {
		const [firstUnacknowledged = this.#nextNumber] = this.#outbox.keys();
		this.post({ type: "ping", firstUnacknowledged, draftVersion: this.#draftVersion });
		this.#awaitAnswer();
	}

	/** A stalled connection stays open and reports nothing, so only a missing answer shows it. */
	#awaitAnswer(): void {
		this.#stopWatchdog();
		const giveUp = () => {
			this.#silentTries++;
			this.#connect();
		};
		this.#watchdog = [
			setTimeout(() => this.#setState("offline"), OFFLINE_MS),
			setTimeout(giveUp, Math.min(GIVE_UP_MS.first * 2 ** this.#silentTries, GIVE_UP_MS.max)),
		];
	}

	#stopWatchdog(): void {
		for (const timer of this.#watchdog.splice(0)) clearTimeout(timer);
	}

	/** Requests are never carried over to another server, which belongs to another session. */
	#failOutbox(): void {
		for (const { reject } of this.#outbox.values()) reject(new Error("GipPity stopped before that reached Pi."));
		this.#outbox.clear();
	}

	#setState(state: LinkState): void {
		if (state === this.state) return;
		this.state = state;
		this.#listener.stateChanged();
	}
}
