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
/** In frames. A part ends at the first pause after its usual length, and at its maximum length in any case. */
const PART = { usual: frames(45), max: frames(120), pause: frames(0.4) };
/** The service refuses to transcribe less audio than this. Audio is also sent in pieces of this size. */
const MIN_COMMIT_FRAMES = frames(0.1);
const MAX_MINUTES = 60;
const PAUSE_LOUDNESS = 0.01;
const ANSWER_TIMEOUT_MS = 20_000;

/** In the order in which they are tried. The last is being retired, but a Codex login may have no other. */
const MODELS = ["gpt-transcribe", "gpt-4o-mini-transcribe"];

const sessionFor = (model: string) => ({
	type: "transcription",
	audio: {
		input: {
			format: { type: "audio/pcm", rate: RATE },
			noise_reduction: { type: "near_field" },
			transcription: { model },
			turn_detection: null,
		},
	},
});

const text = v.nullish(v.string());
const Event = v.pipe(
	v.string(),
	v.parseJson(),
	v.object({ type: v.string(), delta: text, transcript: text, error: v.nullish(v.object({ message: text })) }),
);

type Connect = () => Promise<WebSocket>;

/** The service ended an attempt before it wrote any text. Its wording does not tell whether the model was the cause. */
class Refusal extends Error {}

/** A stretch of the recording that is transcribed by itself, while it is still being spoken. */
class Part {
	audio: Int16Array[] = [];
	/** The transcript. While no attempt has succeeded, it is the longest partial text that any of them gave. */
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

	/** Never rejects: a failure is kept in `error`. */
	start(connect: Connect): Promise<void> {
		this.error = undefined;
		this.attempt = this.#tryModels(connect);
		return this.attempt;
	}

	async #tryModels(connect: Connect): Promise<void> {
		const causes = new Set<string>();
		for (const model of MODELS) {
			try {
				return await this.#transcribe(connect, model);
			} catch (error) {
				causes.add(explainError(error));
				if (!(error instanceof Refusal)) break;
			}
		}
		this.error = [...causes].join(" ");
	}

	async #transcribe(connect: Connect, model: string): Promise<void> {
		const socket = await connect();
		const result = Promise.withResolvers<string>();
		const fail = (cause: string) => result.reject(partial ? new Error(cause) : new Refusal(cause));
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
			if (this.#complete && this.audio.length < MIN_COMMIT_FRAMES) return result.resolve("");
			while (this.audio.length - sent >= (this.#complete ? 1 : MIN_COMMIT_FRAMES)) {
				const piece = this.audio.slice(sent, sent + MIN_COMMIT_FRAMES).map((frame) => new Uint8Array(frame.buffer));
				send("input_audio_buffer.append", { audio: Buffer.concat(piece).toString("base64") });
				sent += piece.length;
			}
			if (!this.#complete) return;
			send("input_audio_buffer.commit");
			timer = setTimeout(result.reject, ANSWER_TIMEOUT_MS, new Error("The transcription service did not answer."));
		};

		try {
			send("session.update", { session: sessionFor(model) });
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
	#frameCount = 0;
	#quietFrames = 0;

	/** `onTrouble` runs when a part fails during the recording, and with `fatal` when nothing more can be recorded. */
	constructor(connect: Connect, onTrouble: (cause: string, fatal: boolean) => void) {
		this.#connect = connect;
		this.#onTrouble = onTrouble;
	}

	/** Adds a frame to the recording. It must not be a view into a larger buffer, because its whole buffer is sent. */
	hear(frame: Int16Array): void {
		if (!this.#recording) return;
		this.#current ??= this.#begin();
		this.#current.add(frame);
		this.#quietFrames = loudness(frame) < PAUSE_LOUDNESS ? this.#quietFrames + 1 : 0;
		if (this.#current.audio.length >= (this.#quietFrames >= PART.pause ? PART.usual : PART.max)) {
			this.#current.end();
			this.#current = undefined;
		}
		if (++this.#frameCount < frames(MAX_MINUTES * 60)) return;
		this.#recording = false;
		this.#onTrouble(`Dictation stops after ${MAX_MINUTES} minutes.`, true);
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
