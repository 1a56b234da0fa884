/** The page's side of a call and of dictation. A tap closes the microphone at once, whatever the network does. */
import { FRAME_MS, FRAME_SAMPLES, meterLevel } from "../../../src/voice/pcm.ts";
import { encodeBytes, type View } from "../../../src/voice/phone.ts";
import { openAudio, type PhoneAudio } from "./audio.ts";
import type { DraftBox } from "./draft.ts";
import type { Link } from "./link.ts";

/** Dictation travels as requests of this many frames, so that a stall or a reset loses none of it. */
const FRAMES_PER_REQUEST = 5;
const MAX_OFFLINE_MINUTES = 10;
const MAX_PENDING_SPEECH = (MAX_OFFLINE_MINUTES * 60_000) / (FRAME_MS * FRAMES_PER_REQUEST);

export interface VoiceListener {
	changed(): void;
	problem(text: string): void;
	/** How loud the microphone is, from 0 to 1. */
	level(level: number): void;
}

export class PhoneVoice {
	/** Whether the user wants the call on this phone. It stays so while the phone is offline. */
	talking = false;
	dictation: "off" | "listening" | "transcribing" = "off";

	readonly #link: Link;
	readonly #draft: DraftBox;
	readonly #listener: VoiceListener;
	#audio: PhoneAudio | undefined;
	#askingForMicrophone = false;
	#serverCall: View["call"] = { id: 0, phase: "off", muted: false };
	#serverHasCallHere = false;
	/** What the user has tapped and the server has not acknowledged. It is shown in place of the server's state. */
	readonly #tapped: { talk?: object; hangUp?: object; mute?: { muted: boolean } } = {};
	#speech: Int16Array[] = [];
	#pendingSpeech = 0;
	#transcription: Promise<boolean> = Promise.resolve(true);

	constructor(link: Link, draft: DraftBox, listener: VoiceListener) {
		this.#link = link;
		this.#draft = draft;
		this.#listener = listener;
	}

	/** The call as the user should see it. */
	get call(): View["call"] {
		const { id, phase, muted } = this.#serverCall;
		const starting = this.talking && phase === "off";
		return {
			id,
			phase: starting ? "connecting" : this.#tapped.hangUp && !this.talking ? "off" : phase,
			muted: this.#tapped.mute?.muted ?? muted,
		};
	}

	serverSaysCall(call: View["call"]): void {
		this.#serverCall = call;
		this.refresh();
	}

	serverSaysHasCall(hasCall: boolean): void {
		this.#serverHasCallHere = hasCall;
		this.refresh();
	}

	play(frame: Int16Array): void {
		if (this.talking) this.#audio?.player.play(frame);
	}

	flush(): void {
		this.#audio?.player.flush();
	}

	async talk(): Promise<void> {
		if (!(await this.#askForMicrophone())) return;
		this.talking = true;
		await this.#showUntilDone("talk", {}, this.#link.request({ type: "talk" }));
	}

	toggleMute(): Promise<void> {
		const { id, muted } = this.call;
		const request = this.#link.request({ type: "mute", callId: id, muted: !muted });
		return this.#showUntilDone("mute", { muted: !muted }, request);
	}

	hangUp(): Promise<void> {
		this.talking = false;
		return this.#showUntilDone("hangUp", {}, this.#link.request({ type: "hang-up", callId: this.call.id }));
	}

	async startDictation(): Promise<void> {
		if (!(await this.#askForMicrophone())) return;
		this.dictation = "listening";
		this.refresh();
	}

	/** Ends the dictation, if there is one. Resolves to whether all of its words are in the draft. */
	finishDictation(): Promise<boolean> {
		if (this.dictation === "off") return Promise.resolve(true);
		if (this.dictation === "transcribing") return this.#transcription;
		this.dictation = "transcribing";
		this.#sendSpeech();
		return this.#transcribe("finish-dictation");
	}

	retryDictation(): Promise<boolean> {
		return this.#transcribe("retry-dictation");
	}

	/** Keeps the speaker and the microphone open only while they are in use, and redraws. */
	refresh(): void {
		if (this.#link.state === "unpaired") {
			this.talking = this.#serverHasCallHere = false;
			this.dictation = "off";
		}
		if (!this.#serverHasCallHere && !this.#tapped.talk) this.talking = false;
		if (!this.#askingForMicrophone) this.#openOrCloseAudio();
		this.#listener.changed();
	}

	#openOrCloseAudio(): void {
		const callListens = this.talking && !this.call.muted && this.#link.state === "online";
		if (callListens || this.dictation === "listening") {
			this.#audio?.listen().catch((error) => this.#microphoneFailed(refusalText(error)));
			return;
		}
		this.#listener.level(0);
		if (this.talking) return void this.#audio?.stopListening();
		this.#audio?.close();
		this.#audio = undefined;
	}

	/** Shows the effect of a tap at once, until the server has acknowledged its request. */
	async #showUntilDone(name: "talk" | "hangUp" | "mute", tap: object, request: Promise<void>): Promise<void> {
		Object.assign(this.#tapped, { [name]: tap });
		this.refresh();
		await request.catch((error) => this.#listener.problem(error.message));
		if (this.#tapped[name] === tap) this.#tapped[name] = undefined;
		this.refresh();
	}

	/** Must be called from a tap. Resolves to whether the microphone is open. */
	async #askForMicrophone(): Promise<boolean> {
		if (this.#askingForMicrophone) return false;
		this.#askingForMicrophone = true;
		this.#audio ??= openAudio(
			(frame) => this.#hear(frame),
			() => this.#microphoneFailed("The microphone was taken away."),
		);
		const error = await this.#audio.listen().then(
			() => undefined,
			(cause: Error) => cause,
		);
		this.#askingForMicrophone = false;
		if (error) this.#microphoneFailed(refusalText(error));
		return !error;
	}

	#microphoneFailed(problem: string): void {
		this.talking = false;
		void this.finishDictation();
		this.#listener.problem(problem);
		this.refresh();
	}

	#hear(frame: Int16Array<ArrayBuffer>): void {
		this.#listener.level(meterLevel(frame));
		if (this.dictation === "listening") {
			if (this.#speech.push(frame) >= FRAMES_PER_REQUEST) this.#sendSpeech();
		} else if (this.talking && !this.call.muted) {
			this.#link.sendAudio(frame);
		}
	}

	#sendSpeech(): void {
		const samples = new Int16Array(this.#speech.length * FRAME_SAMPLES);
		for (const [index, frame] of this.#speech.splice(0).entries()) samples.set(frame, index * FRAME_SAMPLES);
		this.#pendingSpeech++;
		// Whatever goes wrong with a dictation is reported when it is finished.
		const settled = () => this.#pendingSpeech--;
		this.#link.request({ type: "speech", audio: encodeBytes(new Uint8Array(samples.buffer)) }).then(settled, settled);
		if (this.#pendingSpeech < MAX_PENDING_SPEECH || this.dictation !== "listening") return;
		this.#listener.problem(`Dictation stops after ${MAX_OFFLINE_MINUTES} minutes offline. The recording is kept.`);
		void this.finishDictation();
	}

	#transcribe(type: "finish-dictation" | "retry-dictation"): Promise<boolean> {
		const anchor = this.#draft.caretAnchor();
		this.dictation = "transcribing";
		this.refresh();
		const failed = (error: Error) => {
			this.#listener.problem(error.message);
			return false;
		};
		this.#transcription = this.#link
			.request({ type, anchor })
			.then(() => true, failed)
			.finally(() => {
				this.dictation = "off";
				this.#draft.moveCaretTo(anchor);
				this.refresh();
			});
		return this.#transcription;
	}
}

const refusalText = ({ message }: Error) => `The microphone cannot be used. Allow it for this site. (${message})`;
