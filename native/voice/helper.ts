/** Answers Pi's requests, by passing each to the call, a dictation or the phone server. */
import type { Peer } from "../../src/helper/channel.ts";
import type { VoiceHelper, VoiceHelperEvents } from "../../src/voice/helper.ts";
import { CallMedia } from "./call.ts";
import { listen, moveToComputer } from "./computer.ts";
import { type Recording, startRecording } from "./recording.ts";
import type { Server } from "./remote/server.ts";

/** People let go of the key on their last syllable, which is then still on its way from the microphone. */
const LAST_SYLLABLE_MS = 150;

export function createVoiceHelper(pi: Peer<VoiceHelperEvents>): VoiceHelper {
	const call = new CallMedia(pi);
	const dictations = new Map<string, { microphone: AbortController; recording: Recording }>();
	let server: Server | undefined;

	return {
		moveToComputer: (setup) => moveToComputer(call, setup, (cause) => pi.notify("audioLost", cause)),
		offer: (loopback) => call.offer(loopback),
		connect: (answer) => call.connect(answer),
		withdrawOffer: () => call.withdrawOffer(),
		waitForPause: () => call.waitForPause(),
		say: (utterance) => call.say(utterance),
		mute: (muted) => call.mute(muted),
		hangUp: () => call.hangUp(),

		async dictate(id, setup) {
			const microphone = new AbortController();
			const recording = startRecording(pi, call, (cause, fatal) => pi.notify("dictationTrouble", cause, fatal));
			const lost = (cause: string) => pi.notify("dictationTrouble", cause, true);
			try {
				const input = await listen(setup, microphone.signal, recording.hear, lost);
				dictations.set(id, { microphone, recording });
				return { input };
			} catch (error) {
				await recording.transcribe();
				throw error;
			}
		},
		async transcribe(id) {
			const dictation = dictations.get(id);
			if (!dictation) return { text: "" };
			await Bun.sleep(LAST_SYLLABLE_MS);
			dictation.microphone.abort();
			const transcript = await dictation.recording.transcribe();
			if (!transcript.error) dictations.delete(id);
			return transcript;
		},

		async serve(address) {
			server = await (await import("./remote/server.ts")).startServer(address, pi, call);
			return server.links;
		},
		showView: (view) => server?.phones.showView(view),
		showConversation: (items) => server?.phones.showConversation(items),
		putBackInDraft: (text) => server?.phones.putBackInDraft(text),
		takeOutOfDraft: (text) => server?.phones.takeOutOfDraft(text),
		async stopServing(reason) {
			const stopping = server;
			server = undefined;
			return stopping?.stop(reason) ?? "";
		},
	};
}
