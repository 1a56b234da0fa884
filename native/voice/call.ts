/** A call, which outlives its connections and moves between devices. */
import { within } from "../../src/common/values.ts";
import type { Peer } from "../../src/helper/channel.ts";
import { Floor } from "../../src/voice/floor.ts";
import type { HubEvents, Place } from "../../src/voice/hub.ts";
import { FRAME_MS, FRAME_SAMPLES } from "../../src/voice/pcm.ts";
import { readEvent, type Utterance, writeEvents } from "../../src/voice/wire.ts";
import type { Connection } from "./connection.ts";

/** The device that has the call's audio. */
export interface Handset {
	place: Place;
	/** False if the device is not ready for it yet. */
	play(frame: Int16Array): boolean;
	flush(): void;
	/** Closes or opens the microphone. A phone does that by itself, from the state that it is shown. */
	mute?(muted: boolean): void;
	/** The call has ended or moved on. */
	release(): void;
}

const SILENCE = new Int16Array(FRAME_SAMPLES);
/** After this long without a frame from the handset, silence is sent in its place. */
const STARVED_MS = 300;
const MOST_UNPLAYED = 10_000 / FRAME_MS;
const MOST_UNSAID = 200;
const PAUSE_MS = 20_000;
/** How long the voice may take to begin on what it was told. */
const REPLY_MS = 1500;
const GOODBYE_MS = 500;
const ABANDONED_MINUTES = 5;

export class Call {
	/** Dictations in progress. What is dictated is not said to the voice. */
	dictations = 0;

	readonly #pi: Peer<HubEvents>;
	/** Each task's connection: only that one knows its id. */
	readonly #tasks = new Map<string, Connection>();
	#ended = new AbortController();
	#muted = false;
	#current: Connection | undefined;
	#next: Connection | undefined;
	#up = false;
	#floor = new Floor();
	#handset: Handset | undefined;
	#unplayed: Int16Array[] = [];
	#unsaid: Utterance[] = [];
	/** What was sent since the service last acknowledged everything. */
	#inFlight: Utterance[] = [];
	#lastHeard = -Infinity;
	#lastSaid = 0;
	#filler: Timer | undefined;
	#abandoned: Timer | undefined;

	constructor(pi: Peer<HubEvents>) {
		this.#pi = pi;
	}

	get ended(): AbortSignal {
		return this.#ended.signal;
	}

	get muted(): boolean {
		return this.#muted;
	}

	mute(muted: boolean): void {
		this.#muted = muted;
		if (muted) this.#lastHeard = -Infinity;
		this.#handset?.mute?.(muted);
	}

	/** The latest device to ask has the audio. */
	take(handset: Handset): void {
		if (this.#handset === handset) return;
		this.#handset?.release();
		this.#handset = handset;
		handset.mute?.(this.#muted);
		clearTimeout(this.#abandoned);
		this.#pi.notify("moved", handset.place);
	}

	/** The call stays up, so that this device or another can take it again. */
	leave(handset: Handset): void {
		if (this.#handset !== handset) return;
		this.#handset = undefined;
		this.#pi.notify("moved", "nowhere");
		const cause = `No device took the call for ${ABANDONED_MINUTES} minutes.`;
		this.#abandoned = setTimeout(() => this.#pi.notify("audioLost", cause), ABANDONED_MINUTES * 60_000);
	}

	hear(handset: Handset, frame: Int16Array): void {
		if (handset !== this.#handset || this.#muted) return;
		this.#lastHeard = performance.now();
		this.#current?.sendAudio(this.dictations > 0 ? SILENCE : frame);
	}

	async offer(loopback: boolean): Promise<string> {
		const { createConnection } = await import("./connection.ts");
		this.#next?.close();
		const connection = createConnection(loopback, {
			audio: (frame) => this.#play(frame),
			message: (json) => this.#receive(json, connection),
			link: (up) => this.#setLink(connection, up),
			dropped: (cause) => {
				this.#current = undefined;
				this.#pi.notify("dropped", cause);
			},
		});
		this.#next = connection;
		return connection.offer();
	}

	async connect(answer: string): Promise<void> {
		if (!this.#next) throw new Error("The call was ended.");
		await this.#next.accept(answer);
	}

	withdraw(): void {
		this.#next?.close();
		this.#next = undefined;
		this.#sayHeld();
	}

	async pause(): Promise<void> {
		const deadline = Date.now() + PAUSE_MS;
		const quiet = () => this.#floor.quiet && Date.now() - this.#lastSaid > REPLY_MS;
		while (this.#current && !quiet() && Date.now() < deadline) await Bun.sleep(50);
	}

	say(utterance: Utterance): void {
		// A connection that is about to be replaced would be cut off in mid-sentence.
		const connection = this.#up && !this.#next ? this.#current : undefined;
		if (!connection) {
			this.#unsaid = [...this.#unsaid.slice(1 - MOST_UNSAID), utterance];
			return;
		}
		this.#lastSaid = Date.now();
		this.#inFlight = [...(connection.delivered() ? [] : this.#inFlight), utterance];
		const task = this.#tasks.get(utterance.task ?? "") === connection ? utterance.task : undefined;
		for (const event of writeEvents({ ...utterance, task })) connection.sendMessage(event);
	}

	async hangUp(): Promise<void> {
		const closing = [this.#current, this.#next].map((connection) => connection?.close());
		this.#handset?.release();
		this.#ended.abort();
		this.#ended = new AbortController();
		clearInterval(this.#filler);
		clearTimeout(this.#abandoned);
		this.#current = this.#next = this.#handset = this.#filler = undefined;
		this.#tasks.clear();
		this.#unplayed = [];
		this.#unsaid = [];
		this.#inFlight = [];
		this.#muted = false;
		await within(GOODBYE_MS, Promise.all(closing));
	}

	#setLink(connection: Connection, up: boolean): void {
		if (connection === this.#next) {
			// It takes seconds to notice that a network has gone silent, and what was sent into it never arrived.
			const lost = this.#inFlight.splice(0);
			if (!this.#up) this.#unsaid.unshift(...lost);
			this.#current?.close();
			[this.#current, this.#next, this.#floor] = [connection, undefined, new Floor()];
			this.#filler ??= setInterval(() => {
				if (performance.now() - this.#lastHeard > STARVED_MS) this.#current?.sendAudio(SILENCE);
			}, FRAME_MS);
		}
		if (connection.delivered()) this.#inFlight = [];
		this.#up = up;
		this.#pi.notify("linkChanged", up);
		this.#sayHeld();
	}

	#sayHeld(): void {
		for (const utterance of this.#unsaid.splice(0)) this.say(utterance);
	}

	#play(frame: Int16Array): void {
		if (this.#floor.silenced) return;
		if (this.#unplayed.push(frame) > MOST_UNPLAYED) this.#unplayed.shift();
		while (this.#unplayed[0] && this.#handset?.play(this.#unplayed[0])) this.#unplayed.shift();
	}

	#receive(json: string, connection: Connection): void {
		const event = readEvent(json);
		if (!event) return;
		if (event.type === "task") {
			const repeated = this.#tasks.has(event.id);
			this.#tasks.set(event.id, connection);
			if (repeated) return;
		}
		this.#floor.follow(event);
		if (this.#floor.silenced) {
			this.#unplayed = [];
			this.#handset?.flush();
		}
		this.#pi.notify("heard", event);
	}
}
