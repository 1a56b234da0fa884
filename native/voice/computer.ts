import { explainError } from "../../src/common/errors.ts";
import { type AudioSetup, type AudioUse, type OpenAudio, openAudio } from "../../src/voice/devices.ts";
import type { AudioInUse } from "../../src/voice/hub.ts";
import type { Handset } from "./call.ts";

/** Devices that stop again this soon after being reopened are given up. */
const STEADY_MS = 5000;

/** This computer's microphone and speaker. They are opened again when they stop, as after unplugging a headset. */
export class Computer implements Handset {
	readonly place = "computer";
	#audio: OpenAudio | undefined;
	#released = false;

	async open(setup: AudioSetup, use: AudioUse, hear: (frame: Int16Array) => void, lost: (cause: string) => void) {
		let reopened = -Infinity;
		const start = async (): Promise<AudioInUse> => {
			const audio = await openAudio(setup, use, (frame) => this.#released || hear(frame));
			this.#audio = audio;
			if (this.#released) audio.close();
			audio.ended.then(restart).catch((error) => this.#released || lost(explainError(error)));
			return audio.inUse;
		};
		const restart = async () => {
			this.#audio = undefined;
			if (this.#released) return;
			if (performance.now() - reopened < STEADY_MS) throw new Error("The sound devices keep stopping.");
			reopened = performance.now();
			await start();
		};
		return start();
	}

	play(frame: Int16Array): boolean {
		this.#audio?.play(frame);
		return this.#audio !== undefined;
	}

	flush(): void {
		this.#audio?.flush();
	}

	release(): void {
		this.#released = true;
		this.#audio?.close();
	}
}
