/** Plays a stream of frames through Web Audio, on the computer and on phones alike. */
import { FRAME_SAMPLES, loudness, RATE, resampler } from "./pcm.ts";

/** The part of Web Audio that playing needs. Its own types would bring the DOM's into every file. */
export interface PlayerContext<Node> {
	readonly sampleRate: number;
	readonly currentTime: number;
	createBuffer(channels: number, length: number, rate: number): { getChannelData(channel: number): Float32Array };
	createBufferSource(): Source<Node>;
}

interface Source<Node> {
	buffer: unknown;
	connect(node: Node): unknown;
	start(time: number): void;
	stop(): void;
}

const SILENT_LOUDNESS = 0.002;

export class Player<Node> {
	readonly #context: PlayerContext<Node>;
	readonly #output: Node;
	readonly #cushion: number;
	readonly #resample: (block: Float32Array) => Float32Array;
	#scheduled: { source: Source<Node>; frame: Int16Array; start: number; end: number }[] = [];
	/** How many samples `upcomingFrames` has given so far, at `RATE`. */
	#reportedSamples = 0;

	/** `cushion` is how many seconds late a frame may come without leaving a gap. */
	constructor(context: PlayerContext<Node>, output: Node, cushion: number) {
		this.#context = context;
		this.#output = output;
		this.#cushion = cushion;
		this.#resample = resampler(RATE, context.sampleRate);
	}

	play(frame: Int16Array): void {
		const { sampleRate, currentTime } = this.#context;
		const pending = this.#scheduled.findIndex(({ end }) => end > currentTime);
		this.#scheduled.splice(0, pending < 0 ? Infinity : pending);
		const start = this.#scheduled.at(-1)?.end ?? Math.round((currentTime + this.#cushion) * sampleRate) / sampleRate;
		// A burst leaves a backlog. Skipping pauses works it off without losing a word.
		if (start - currentTime > this.#cushion + frame.length / RATE && loudness(frame) < SILENT_LOUDNESS) return;

		const samples = this.#resample(new Float32Array(frame).map((sample) => sample / 32_768));
		const buffer = this.#context.createBuffer(1, samples.length, sampleRate);
		buffer.getChannelData(0).set(samples);
		const source = this.#context.createBufferSource();
		source.buffer = buffer;
		source.connect(this.#output);
		source.start(start);
		this.#scheduled.push({ source, frame, start, end: start + samples.length / sampleRate });
	}

	/**
	 * Gives the frames that the speaker is about to put out, silent ones too, for an echo canceller: it must know a sound
	 * before the microphone hears it. Call this before each `play`, because `play` discards the frames that have ended.
	 */
	*upcomingFrames(): Generator<Int16Array> {
		const { currentTime } = this.#context;
		const end = this.#scheduled.at(-1)?.end ?? 0;
		// What follows a stream that is still playing is not known yet.
		const known = Math.min(currentTime + this.#cushion, end > currentTime ? end : Infinity);
		for (; this.#reportedSamples + FRAME_SAMPLES <= Math.round(known * RATE); this.#reportedSamples += FRAME_SAMPLES) {
			const next = new Int16Array(FRAME_SAMPLES);
			for (const { frame, start } of this.#scheduled) {
				const at = Math.round(start * RATE) - this.#reportedSamples;
				if (at >= FRAME_SAMPLES) break;
				next.set(frame.subarray(Math.max(0, -at), FRAME_SAMPLES - at), Math.max(0, at));
			}
			yield next;
		}
	}

	/** Drops what has not been heard yet. */
	flush(): void {
		for (const { source } of this.#scheduled.splice(0)) source.stop();
	}
}
