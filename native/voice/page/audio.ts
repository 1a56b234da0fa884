/** The phone's speaker and microphone. */
import { Player } from "../../../src/voice/player.ts";

/** In seconds: how late a frame may come without leaving a gap. Wi-Fi delivers in bursts. */
const CUSHION = 0.1;

export type PhoneAudio = ReturnType<typeof openAudio>;

/** Opens the speaker, which browsers allow only in answer to a tap. The microphone is opened separately. */
export function openAudio(hear: (frame: Int16Array<ArrayBuffer>) => void, lost: () => void) {
	const context = new AudioContext();
	const worklet = context.audioWorklet.addModule("worklet.js");
	// A phone closes the microphone when its screen locks, so the screen is kept on.
	const awake = navigator.wakeLock?.request().catch(() => undefined);
	let microphone: Promise<() => void> | undefined;

	/** Resolves to the function that closes the microphone again. */
	async function openMicrophone(): Promise<() => void> {
		await worklet;
		const stream = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1, echoCancellation: true } });
		const source = context.createMediaStreamSource(stream);
		const capture = new AudioWorkletNode(context, "capture");
		capture.port.onmessage = ({ data }) => hear(data);
		source.connect(capture).connect(context.destination);
		for (const track of stream.getTracks()) track.onended = lost;
		void context.resume();
		return () => {
			for (const track of stream.getTracks()) track.stop();
			capture.port.onmessage = null;
			source.disconnect();
			capture.disconnect();
		};
	}

	function stopListening(): Promise<unknown> {
		const closed = microphone?.then((close) => close());
		microphone = undefined;
		return Promise.allSettled([closed]);
	}

	return {
		player: new Player<AudioNode>(context, context.destination, CUSHION),
		listen(): Promise<unknown> {
			microphone ??= openMicrophone();
			return microphone;
		},
		stopListening,
		close(): void {
			void stopListening().then(() => context.close());
			void awake?.then((lock) => lock?.release());
		},
	};
}
