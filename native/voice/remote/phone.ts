/** One open page on a phone. It outlasts its connections, and carries out each of the page's requests once. */
import type { ServerWebSocket } from "bun";
import { explainError } from "../../../src/common/errors.ts";
import { RATE } from "../../../src/voice/pcm.ts";
import type { Item, ToPhone } from "../../../src/voice/phone.ts";
import type { CallDevice } from "../call.ts";

/** One second. Audio that has waited longer is worse than a gap. */
const AUDIO_BACKLOG_BYTES = RATE * 2;
/** How much conversation is sent between two pings. A reply that is being written would flood a slow network. */
const CHARACTERS_PER_PING = 32_000;

export type Socket = ServerWebSocket<{ pageId: string }>;

export class Phone implements CallDevice {
	readonly kind = "phone";
	socket: Socket | undefined;
	/** Whether the call's audio is this page's. That stays so while it is disconnected, until another device asks. */
	hasCall = false;

	/** The error, if any, of each request whose acknowledgement may not have reached the page. */
	readonly #outcomes = new Map<number, Promise<string | undefined>>();
	#lastRequest = -1;
	/** The conversation as this connection has it: each item's JSON, by id. */
	#sentItems: Map<string, string> | undefined;
	#charactersSincePing = 0;

	attach(socket: Socket): void {
		const previous = this.socket;
		this.socket = socket;
		this.#sentItems = undefined;
		this.#charactersSincePing = 0;
		previous?.terminate();
	}

	tell(message: ToPhone): void {
		this.socket?.send(JSON.stringify(message));
	}

	/** Runs `carryOut` unless this number has come before, and acknowledges it in either case. */
	async handleRequest(number: number, carryOut: () => Promise<void>): Promise<void> {
		if (number > this.#lastRequest) {
			this.#lastRequest = number;
			this.#outcomes.set(
				number,
				carryOut().then(() => undefined, explainError),
			);
		}
		this.tell({ type: "ack", number, error: await this.#outcomes.get(number) });
	}

	/** A page pings only after it got the last pong, so a ping shows that the network has caught up. */
	handlePing(firstUnacknowledged: number): void {
		for (const number of this.#outcomes.keys()) if (number < firstUnacknowledged) this.#outcomes.delete(number);
		this.#charactersSincePing = 0;
		this.tell({ type: "pong" });
	}

	/** Sends what has changed, unless much was sent since the last ping. Call it again after each ping. */
	showConversation(items: Item[]): void {
		if (!this.socket || this.#charactersSincePing > CHARACTERS_PER_PING) return;
		const sent = this.#sentItems;
		const now = new Map(items.map((item) => [item.id, JSON.stringify(item)]));
		const changed = items.filter(({ id }) => sent?.get(id) !== now.get(id));
		if (changed.length === 0 && sent?.size === now.size) return;
		this.#sentItems = now;
		const json = JSON.stringify({ type: "conversation", order: [...now.keys()], changed } satisfies ToPhone);
		this.#charactersSincePing += json.length;
		this.socket.send(json);
	}

	play(frame: Int16Array): boolean {
		if (!this.socket) return false;
		if (this.socket.getBufferedAmount() < AUDIO_BACKLOG_BYTES) this.socket.send(new Uint8Array(frame.buffer));
		return true;
	}

	flush(): void {
		this.tell({ type: "flush" });
	}

	setHasCall(hasCall: boolean): void {
		this.hasCall = hasCall;
		this.tell({ type: "has-call", hasCall });
	}

	release(): void {
		this.setHasCall(false);
	}
}
