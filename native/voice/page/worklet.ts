/** Runs on the browser's audio thread, and posts the microphone's frames to the page. */
import { framer } from "../../../src/voice/pcm.ts";

// TypeScript has no library for this scope.
declare const sampleRate: number;
declare const AudioWorkletProcessor: new () => { port: MessagePort };
declare function registerProcessor(name: string, processor: new () => object): void;

registerProcessor(
	"capture",
	class extends AudioWorkletProcessor {
		readonly #frame = framer(sampleRate);

		process([input]: Float32Array[][]): boolean {
			for (const frame of input?.[0] ? this.#frame(input[0]) : []) this.port.postMessage(frame, [frame.buffer]);
			return true;
		}
	},
);
