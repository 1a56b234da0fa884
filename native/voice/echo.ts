/** WebRTC's echo canceller, through LiveKit's addon. It runs in this process and connects to nothing. */
import {
	FfiRequest,
	FfiResponse,
	livekitFfiRequest,
	livekitInitialize,
	livekitRetrievePtr,
} from "@livekit/rtc-ffi-bindings";
import { VERSION } from "../../src/common/version.ts";
import { RATE } from "../../src/voice/pcm.ts";

/** The canceller takes 10 ms of audio at a time. */
const STEP = RATE / 100;

export interface EchoCanceller {
	/** Takes every frame that goes to the speaker, silence too. */
	played(frame: Int16Array): void;
	/** Removes the speaker's sound from a microphone frame, in place. */
	clean(frame: Int16Array): void;
}

livekitInitialize(() => {}, true, VERSION);

export function echoCanceller(): EchoCanceller {
	// The service suppresses noise and levels the volume itself.
	const value = {
		echoCancellerEnabled: true,
		highPassFilterEnabled: true,
		gainControllerEnabled: false,
		noiseSuppressionEnabled: false,
	};
	const created = new FfiRequest({ message: { case: "newApm", value } }).toBinary();
	const { message } = FfiResponse.fromBinary(livekitFfiRequest(created));
	if (message.case !== "newApm") throw new Error("The echo canceller did not start.");

	const scratch = new Int16Array(new ArrayBuffer(STEP * 2));
	const stream = {
		apmHandle: message.value.apm?.handle?.id,
		dataPtr: livekitRetrievePtr(new Uint8Array(scratch.buffer)),
		size: scratch.byteLength,
		sampleRate: RATE,
		numChannels: 1,
	};
	const step = (name: "apmProcessReverseStream" | "apmProcessStream") => {
		const request = new FfiRequest({ message: { case: name, value: stream } }).toBinary();
		return (frame: Int16Array) => {
			for (let at = 0; at < frame.length; at += STEP) {
				scratch.set(frame.subarray(at, at + STEP));
				livekitFfiRequest(request);
				frame.set(scratch, at);
			}
		};
	};
	return { played: step("apmProcessReverseStream"), clean: step("apmProcessStream") };
}
