/** Dictation from phones into the shared draft. Each page can have one recording in progress. */
import { fromBase64 } from "../../../src/voice/audio.ts";
import { FRAME_SAMPLES } from "../../../src/voice/pcm.ts";
import type { ToPhone, Transcript } from "../../../src/voice/phone.ts";
import type { Recording } from "../recording.ts";
import type { ServerDraft } from "./draft.ts";
import type { Phone } from "./phone.ts";

/** A recording that gets no audio for this long is transcribed as it is: its phone has locked or lost the network. */
const ABANDONED_MS = 20_000;

const incomplete = (error: string) => `Dictation is incomplete: ${error}`;

function throwUnlessComplete(transcripts: Transcript[]): void {
	const error = transcripts.find((transcript) => transcript.error)?.error;
	if (error) throw new Error(incomplete(error));
	if (!transcripts.some(({ text }) => text)) throw new Error("Dictation heard no words.");
}

export class PhoneDictations {
	readonly #draft: ServerDraft;
	readonly #startRecording: (onLimit: () => void) => Recording;
	readonly #broadcast: (message: ToPhone) => void;
	readonly #recordings = new Map<Phone, { recording: Recording; abandonTimer: Timer }>();
	/** The transcripts that a page has not asked for yet. A long time offline splits one dictation into several. */
	readonly #unreported = new WeakMap<Phone, Promise<Transcript>[]>();
	/** The latest recording of which a part has no text, with the text that it did give. */
	#failed: { recording: Recording; partial: string; error: string } | undefined;
	/** Words reach the draft in the order in which they were spoken. */
	#lastTranscription: Promise<unknown> = Promise.resolve();

	constructor(
		draft: ServerDraft,
		startRecording: (onLimit: () => void) => Recording,
		broadcast: (message: ToPhone) => void,
	) {
		this.#draft = draft;
		this.#startRecording = startRecording;
		this.#broadcast = broadcast;
	}

	/** Whether there is a failed dictation to retry, as a message for pages. */
	status(): ToPhone {
		return { type: "dictation", error: this.#failed?.error };
	}

	addSpeech(phone: Phone, audio: string): void {
		const finish = () => this.finishUnasked(phone);
		const current = this.#recordings.get(phone) ?? {
			recording: this.#startRecording(finish),
			abandonTimer: setTimeout(finish, ABANDONED_MS),
		};
		this.#recordings.set(phone, current);
		current.abandonTimer.refresh();
		const samples = fromBase64(audio);
		for (let at = 0; at < samples.length; at += FRAME_SAMPLES)
			current.recording.hear(samples.slice(at, at + FRAME_SAMPLES));
	}

	/** Resolves once all of the page's words are in the draft. Rejects if there were none, or some are missing. */
	async finish(phone: Phone, anchor: string): Promise<void> {
		this.#endRecording(phone, anchor);
		const transcripts = this.#unreported.get(phone) ?? [];
		this.#unreported.delete(phone);
		throwUnlessComplete(await Promise.all(transcripts));
	}

	/** Ends the recording of a page that cannot ask for that. It finds the words in the draft when it comes back. */
	finishUnasked(phone: Phone): void {
		this.#endRecording(phone, undefined);
	}

	/** Ends every page's recording. Resolves once all words that can be transcribed are in the draft. */
	finishAll(): Promise<unknown> {
		for (const phone of this.#recordings.keys()) this.finishUnasked(phone);
		return this.#lastTranscription;
	}

	async retry(anchor: string): Promise<void> {
		const failed = this.#failed;
		this.forgetFailure();
		if (failed) throwUnlessComplete([await this.#transcribe(failed.recording, failed.partial, anchor)]);
	}

	forgetFailure(): void {
		this.#failed = undefined;
		this.#broadcast(this.status());
	}

	#endRecording(phone: Phone, anchor: string | undefined): void {
		const current = this.#recordings.get(phone);
		if (!current) return;
		this.#recordings.delete(phone);
		clearTimeout(current.abandonTimer);
		const earlier = this.#unreported.get(phone) ?? [];
		this.#unreported.set(phone, [...earlier, this.#transcribe(current.recording, "", anchor)]);
	}

	#transcribe(recording: Recording, partial: string, anchor: string | undefined): Promise<Transcript> {
		const done = Promise.all([recording.transcribe(), this.#lastTranscription]).then(([transcript]) => {
			const { text, error } = transcript;
			if (text) this.#draft.addWords(text, partial, anchor);
			if (error) {
				this.#failed = { recording, partial: text, error: incomplete(error) };
				this.#broadcast(this.status());
			}
			return transcript;
		});
		this.#lastTranscription = done.catch(() => {});
		return done;
	}
}
