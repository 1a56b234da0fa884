import { Player } from "../../../src/voice/player.ts";

/** In seconds. Wi-Fi delivers in bursts. */
const CUSHION = 0.1;

export interface PhoneAudio {
	player: Player<AudioNode>;
	close(): void;
}

/** Opens the microphone and speaker. Browsers allow that only in answer to a tap. */
export async function openAudio(hear: (frame: Int16Array<ArrayBuffer>) => void, lost: () => void): Promise<PhoneAudio> {
	const context = new AudioContext();
	try {
		await context.audioWorklet.addModule("worklet.js");
		const stream = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1, echoCancellation: true } });
		const capture = new AudioWorkletNode(context, "capture");
		capture.port.onmessage = ({ data }) => hear(data);
		context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
		for (const track of stream.getTracks()) track.onended = lost;
		void context.resume();
		// A screen that locks takes the microphone with it.
		const awake = navigator.wakeLock?.request().catch(() => undefined);
		return {
			player: new Player<AudioNode>(context, context.destination, CUSHION),
			close() {
				capture.port.onmessage = null;
				for (const track of stream.getTracks()) track.stop();
				void awake?.then((lock) => lock?.release());
				void context.close();
			},
		};
	} catch (error) {
		void context.close();
		throw error;
	}
}
