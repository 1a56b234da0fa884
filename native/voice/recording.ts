/** Connects a dictation to the transcription service, and keeps it from being heard in a call. */
import type { Peer } from "../../src/helper/channel.ts";
import { Dictation } from "../../src/voice/dictation.ts";
import type { VoiceHelperEvents } from "../../src/voice/helper.ts";
import type { CallMedia } from "./call.ts";

export type Recording = ReturnType<typeof startRecording>;

/** Starts a dictation, from the computer or a phone. A running call is sent silence until `transcribe` ends it. */
export function startRecording(
	pi: Peer<VoiceHelperEvents>,
	call: CallMedia,
	onTrouble: (cause: string, fatal: boolean) => void,
) {
	const dictation = new Dictation(async () => {
		const { url, headers } = await pi.call("transcriptionEndpoint");
		const { openSocket } = await import("../../src/transport/websocket.ts");
		return (await openSocket(url, { headers, timeoutMs: 10_000 })).socket;
	}, onTrouble);
	let recording = true;
	call.dictations++;
	return {
		hear: (frame: Int16Array) => dictation.hear(frame),
		transcribe() {
			if (recording) call.dictations--;
			recording = false;
			return dictation.transcribe();
		},
	};
}
