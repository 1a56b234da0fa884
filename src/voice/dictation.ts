/**
 * Turns a recording of any length into text. The service caps what it writes for one commit, so the recording is cut at
 * pauses into parts, each with a socket of its own. A part keeps its audio until its text has arrived.
 */
import * as v from "valibot";
import type { WebSocket } from "ws";
import { explainError } from "../common/errors.ts";
import { FRAME_MS, loudness, RATE } from "./pcm.ts";
import type { Transcript } from "./phone.ts";

const frames = (seconds: number) => Math.round((seconds * 1000) / FRAME_MS);
/** A part ends at the first pause after the shorter time, and at the longer one in any case. */
const PART = { shorter: frames(45), longer: frames(120), pause: frames(0.4) };
/** The service refuses to commit less. Audio is also sent in pieces of this size. */
const LEAST = frames(0.1);
const MOST_MINUTES = 60;
const PAUSE_LOUDNESS = 0.01;
const PATIENCE_MS = 20_000;

const SESSION = {
	type: "transcription",
	audio: {
		input: {
			format: { type: "audio/pcm", rate: RATE },
			noise_reduction: { type: "near_field" },
			transcription: { model: "gpt-4o-mini-transcribe" },
			turn_detection: null,
		},
	},
};

const text = v.nullish(v.string());
const Event = v.pipe(
	v.string(),
	v.parseJson(),
	v.object({ type: v.string(), delta: text, transcript: text, error: v.nullish(v.object({ message: text })) }),
);

type Connect = () => Promise<WebSocket>;

class Part {
	audio: Int16Array[] = [];
	/** Until the part has succeeded, the longest beginning that any attempt gave. */
	text = "";
	error: string | undefined;
	attempt: Promise<void> = Promise.resolve();
	#complete = false;
	#sendMore = () => {};

	add(frame: Int16Array): void {
		this.audio.push(frame);
		this.#sendMore();
	}

	end(): void {
		if (this.#complete) return;
		this.#complete = true;
		this.#sendMore();
	}

	start(connect: Connect): Promise<void> {
		this.error = undefined;
		this.attempt = this.#transcribe(connect).catch((error) => {
			this.error = explainError(error);
		});
		return this.attempt;
	}

	async #transcribe(connect: Connect): Promise<void> {
		const socket = await connect();
		const result = Promise.withResolvers<string>();
		const fail = (cause: string) => result.reject(new Error(cause));
		const send = (type: string, fields = {}) => socket.send(JSON.stringify({ type, ...fields }));
		let timer: NodeJS.Timeout | undefined;
		let sent = 0;
		let partial = "";

		socket.on("error", result.reject);
		socket.on("close", (code) => fail(`The transcription service closed the connection (${code}).`));
		socket.on("message", (data) => {
			const parsed = v.safeParse(Event, String(data));
			if (!parsed.success) return;
			const { type, delta, transcript, error } = parsed.output;
			timer?.refresh();
			if (type.endsWith("transcription.delta")) partial += delta ?? "";
			else if (type.endsWith("transcription.completed")) result.resolve(transcript ?? partial);
			else if (type === "error" || type.endsWith("transcription.failed"))
				fail(error?.message ?? "Transcription failed.");
			if (partial.length > this.text.length) this.text = partial;
		});
		this.#sendMore = () => {
			if (this.#complete && this.audio.length < LEAST) return result.resolve("");
			while (this.audio.length - sent >= (this.#complete ? 1 : LEAST)) {
				const piece = this.audio.slice(sent, sent + LEAST).map((frame) => new Uint8Array(frame.buffer));
				send("input_audio_buffer.append", { audio: Buffer.concat(piece).toString("base64") });
				sent += piece.length;
			}
			if (!this.#complete) return;
			send("input_audio_buffer.commit");
			timer = setTimeout(fail, PATIENCE_MS, "The transcription service did not answer.");
		};

		try {
			send("session.update", { session: SESSION });
			this.#sendMore();
			this.text = await result.promise;
			this.audio = [];
		} finally {
			this.#sendMore = () => {};
			clearTimeout(timer);
			socket.removeAllListeners("message").close();
		}
	}
}

export class Dictation {
	readonly #connect: Connect;
	readonly #onTrouble: (cause: string, fatal: boolean) => void;
	readonly #parts: Part[] = [];
	#current: Part | undefined;
	#recording = true;
	#heard = 0;
	#quiet = 0;

	constructor(connect: Connect, onTrouble: (cause: string, fatal: boolean) => void) {
		this.#connect = connect;
		this.#onTrouble = onTrouble;
	}

	/** The frame must own its buffer. */
	hear(frame: Int16Array): void {
		if (!this.#recording) return;
		this.#current ??= this.#begin();
		this.#current.add(frame);
		this.#quiet = loudness(frame) < PAUSE_LOUDNESS ? this.#quiet + 1 : 0;
		if (this.#current.audio.length >= (this.#quiet >= PART.pause ? PART.shorter : PART.longer)) {
			this.#current.end();
			this.#current = undefined;
		}
		if (++this.#heard < frames(MOST_MINUTES * 60)) return;
		this.#recording = false;
		this.#onTrouble(`Dictation stops after ${MOST_MINUTES} minutes.`, true);
	}

	/** Ends the recording, and tries the parts that have failed so far once more. */
	async transcribe(): Promise<Transcript> {
		this.#recording = false;
		this.#current?.end();
		for (const part of this.#parts.filter(({ error }) => error)) await part.start(this.#connect);
		await Promise.all(this.#parts.map((part) => part.attempt));
		return {
			text: this.#parts.flatMap((part) => part.text.trim() || []).join(" "),
			error: this.#parts.find(({ error }) => error)?.error,
		};
	}

	#begin(): Part {
		const part = new Part();
		this.#parts.push(part);
		void part.start(this.#connect).then(() => {
			if (part.error && this.#recording) this.#onTrouble(part.error, false);
		});
		return part;
	}
}
