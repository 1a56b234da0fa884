/**
 * The helper's half of a call: carries audio between one device and the WebRTC connection, and text between that
 * connection and Pi. The call goes on when its connection is replaced, or its audio moves to another device.
 */
import { within } from "../../src/common/values.ts";
import type { Peer } from "../../src/helper/channel.ts";
import { readEvent, type Utterance, writeEvents } from "../../src/voice/call-events.ts";
import type { DeviceKind, VoiceHelperEvents } from "../../src/voice/helper.ts";
import { FRAME_MS, FRAME_SAMPLES } from "../../src/voice/pcm.ts";
import { TurnTaking } from "../../src/voice/turn-taking.ts";
import type { Connection } from "./connection.ts";

/** The device that has the call's audio. */
export interface CallDevice {
	kind: DeviceKind;
	/** Returns false if the device cannot play yet. The frame is then offered again. */
	play(frame: Int16Array): boolean;
	/** Drops the audio that has not been heard yet. */
	flush(): void;
	/** Closes or opens the microphone. A phone does that by itself, from the state that it is shown. */
	mute?(muted: boolean): void;
	/** The call has ended, or moved to another device. */
	release(): void;
}

const SILENCE = new Int16Array(FRAME_SAMPLES);
/** After this long without a frame from the device, silence is sent in its place. */
const MICROPHONE_GAP_MS = 300;
const MAX_UNPLAYED_FRAMES = 10_000 / FRAME_MS;
const MAX_UNSENT_UTTERANCES = 200;
const MAX_PAUSE_WAIT_MS = 20_000;
/** How long the voice may take to start speaking after it was sent text. */
const REPLY_MS = 1500;
const CLOSE_TIMEOUT_MS = 500;
const ABANDONED_MINUTES = 5;

export class CallMedia {
	/** How many dictations are in progress. Meanwhile the voice is sent silence, so that it does not answer them. */
	dictations = 0;

	readonly #pi: Peer<VoiceHelperEvents>;
	/** The connection on which each task arrived. The service knows a task's id only on that connection. */
	readonly #tasks = new Map<string, Connection>();
	#ended = new AbortController();
	#muted = false;
	#current: Connection | undefined;
	/** A connection that is being set up, and takes the place of `#current` when it opens. */
	#offered: Connection | undefined;
	#linkIsUp = false;
	#turns = new TurnTaking();
	#device: CallDevice | undefined;
	#unplayed: Int16Array[] = [];
	#unsent: Utterance[] = [];
	/** What was sent since the service last acknowledged everything. */
	#inFlight: Utterance[] = [];
	/** When the microphone last gave a frame, by `performance.now`. */
	#lastHeard = -Infinity;
	/** When text was last sent to the voice. */
	#lastSaid = 0;
	#silenceTimer: Timer | undefined;
	#abandonTimer: Timer | undefined;

	constructor(pi: Peer<VoiceHelperEvents>) {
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
		this.#device?.mute?.(muted);
	}

	/** Gives the call's audio to this device, and releases the one that had it. */
	take(device: CallDevice): void {
		if (this.#device !== device) this.#device?.release();
		this.#device = device;
		device.mute?.(this.#muted);
		clearTimeout(this.#abandonTimer);
		this.#pi.notify("moved", device.kind);
	}

	/** The call stays up for some minutes, so that this device or another can take it again. */
	deviceDisconnected(device: CallDevice): void {
		if (this.#device !== device) return;
		this.#pi.notify("moved", "nowhere");
		const cause = `No device took the call for ${ABANDONED_MINUTES} minutes.`;
		this.#abandonTimer = setTimeout(() => this.#pi.notify("audioLost", cause), ABANDONED_MINUTES * 60_000);
	}

	hear(device: CallDevice, frame: Int16Array): void {
		if (device !== this.#device || this.#muted) return;
		this.#lastHeard = performance.now();
		this.#current?.sendAudio(this.dictations > 0 ? SILENCE : frame);
	}

	async offer(loopback: boolean): Promise<string> {
		const { createConnection } = await import("./connection.ts");
		this.#offered?.close();
		const connection = createConnection(loopback, {
			audio: (frame) => this.#play(frame),
			message: (json) => this.#receive(json, connection),
			link: (up) => this.#setLink(connection, up),
			dropped: (cause) => {
				this.#current = undefined;
				this.#pi.notify("dropped", cause);
			},
		});
		this.#offered = connection;
		return connection.offer();
	}

	async connect(answer: string): Promise<void> {
		if (!this.#offered) throw new Error("The call was ended.");
		await this.#offered.accept(answer);
	}

	withdrawOffer(): void {
		this.#offered?.close();
		this.#offered = undefined;
		this.#sendUnsent();
	}

	async waitForPause(): Promise<void> {
		const deadline = Date.now() + MAX_PAUSE_WAIT_MS;
		const quiet = () => this.#turns.quiet && Date.now() - this.#lastSaid > REPLY_MS;
		while (this.#current && !quiet() && Date.now() < deadline) await Bun.sleep(50);
	}

	say(utterance: Utterance): void {
		// A connection that is about to be replaced would be cut off in mid-sentence.
		const connection = this.#linkIsUp && !this.#offered ? this.#current : undefined;
		if (!connection) {
			this.#unsent = [...this.#unsent.slice(1 - MAX_UNSENT_UTTERANCES), utterance];
			return;
		}
		this.#lastSaid = Date.now();
		this.#inFlight = [...(connection.delivered() ? [] : this.#inFlight), utterance];
		const task = this.#tasks.get(utterance.task ?? "") === connection ? utterance.task : undefined;
		for (const event of writeEvents({ ...utterance, task })) connection.sendMessage(event);
	}

	async hangUp(): Promise<void> {
		const closing = [this.#current, this.#offered].map((connection) => connection?.close());
		this.#device?.release();
		this.#ended.abort();
		this.#ended = new AbortController();
		clearInterval(this.#silenceTimer);
		clearTimeout(this.#abandonTimer);
		this.#current = this.#offered = this.#device = this.#silenceTimer = undefined;
		this.#tasks.clear();
		this.#unplayed = [];
		this.#unsent = [];
		this.#inFlight = [];
		this.#muted = false;
		await within(CLOSE_TIMEOUT_MS, Promise.all(closing));
	}

	#setLink(connection: Connection, up: boolean): void {
		if (connection === this.#offered) {
			// It takes seconds to notice that a network has gone silent, and what was sent into it never arrived.
			const lost = this.#inFlight.splice(0);
			if (!this.#linkIsUp) this.#unsent.unshift(...lost);
			this.#current?.close();
			[this.#current, this.#offered, this.#turns] = [connection, undefined, new TurnTaking()];
			this.#silenceTimer ??= setInterval(() => {
				if (performance.now() - this.#lastHeard > MICROPHONE_GAP_MS) this.#current?.sendAudio(SILENCE);
			}, FRAME_MS);
		}
		if (connection.delivered()) this.#inFlight = [];
		this.#linkIsUp = up;
		this.#pi.notify("linkChanged", up);
		this.#sendUnsent();
	}

	#sendUnsent(): void {
		for (const utterance of this.#unsent.splice(0)) this.say(utterance);
	}

	#play(frame: Int16Array): void {
		if (this.#turns.silenced) return;
		if (this.#unplayed.push(frame) > MAX_UNPLAYED_FRAMES) this.#unplayed.shift();
		while (this.#unplayed[0] && this.#device?.play(this.#unplayed[0])) this.#unplayed.shift();
	}

	#receive(json: string, connection: Connection): void {
		const event = readEvent(json);
		if (!event) return;
		if (event.type === "task") {
			const repeated = this.#tasks.has(event.id);
			this.#tasks.set(event.id, connection);
			if (repeated) return;
		}
		this.#turns.follow(event);
		if (this.#turns.silenced) {
			this.#unplayed = [];
			this.#device?.flush();
		}
		this.#pi.notify("heard", event);
	}
}
