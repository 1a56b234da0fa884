import type { Peer } from "../../src/helper/channel.ts";
import { Dictation } from "../../src/voice/dictation.ts";
import type { HubEvents } from "../../src/voice/hub.ts";
import type { Call } from "./call.ts";

export type Recording = ReturnType<typeof startRecording>;

/** A dictation from any device. The call hears nothing until it ends. */
export function startRecording(pi: Peer<HubEvents>, call: Call, onTrouble: (cause: string, fatal: boolean) => void) {
	const dictation = new Dictation(async () => {
		const { url, headers } = await pi.call("transcriber");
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
