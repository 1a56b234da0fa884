import type { Peer } from "../../src/helper/channel.ts";
import type { Hub, HubEvents } from "../../src/voice/hub.ts";
import { Call } from "./call.ts";
import { Computer } from "./computer.ts";
import { type Recording, startRecording } from "./recording.ts";
import type { Server } from "./server.ts";

/** People let go of the key on their last syllable, which is then still on its way from the microphone. */
const LAST_SYLLABLE_MS = 150;

export function createHub(pi: Peer<HubEvents>): Hub {
	const call = new Call(pi);
	const dictations = new Map<string, { microphone: Computer; recording: Recording }>();
	let server: Server | undefined;

	return {
		moveToComputer(setup) {
			const computer = new Computer();
			call.take(computer);
			const lost = (cause: string) => pi.notify("audioLost", cause);
			return computer
				.open(setup, "call", (frame) => call.hear(computer, frame), lost)
				.catch((error) => {
					call.leave(computer);
					throw error;
				});
		},
		offer: (loopback) => call.offer(loopback),
		connect: (answer) => call.connect(answer),
		withdraw: () => call.withdraw(),
		pause: () => call.pause(),
		say: (utterance) => call.say(utterance),
		mute(muted) {
			call.muted = muted;
		},
		hangUp: () => call.hangUp(),

		dictate(id, setup) {
			const microphone = new Computer();
			const recording = startRecording(pi, call, (cause, fatal) => pi.notify("dictationTrouble", cause, fatal));
			dictations.set(id, { microphone, recording });
			const lost = (cause: string) => pi.notify("dictationTrouble", cause, true);
			return microphone.open(setup, "listen", recording.hear, lost);
		},
		async transcribe(id) {
			const dictation = dictations.get(id);
			if (!dictation) return { text: "" };
			await Bun.sleep(LAST_SYLLABLE_MS);
			dictation.microphone.release();
			const transcript = await dictation.recording.transcribe();
			if (!transcript.error) dictations.delete(id);
			return transcript;
		},

		async serve(address) {
			server = await (await import("./server.ts")).startServer(address, pi, call);
			return server.links;
		},
		show: (view) => server?.room.show(view),
		addLine: (line) => server?.room.addLine(line),
		stopServing() {
			server?.stop();
			server = undefined;
		},
	};
}
