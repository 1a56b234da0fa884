/** This computer's microphone and speaker. */
import { errorMessage, explainError } from "../../src/common/errors.ts";
import {
	type FrameListener,
	type OpenDevice,
	openMicrophone,
	openSpeaker,
	type Speaker,
} from "../../src/voice/audio.ts";
import type { AudioSetup } from "../../src/voice/devices.ts";
import type { AudioInUse } from "../../src/voice/helper.ts";
import type { CallDevice, CallMedia } from "./call.ts";
import type { EchoCanceller } from "./echo.ts";

/** A device that stops again this soon after being reopened is given up. */
const STEADY_MS = 5000;

/** Runs when a device has stopped and cannot be opened again. */
type Lost = (cause: string) => void;

/** Opens a device, and again whenever it stops, as after unplugging a headset. Resolves to its name. */
async function keepOpen(open: () => Promise<OpenDevice>, signal: AbortSignal, lost: Lost): Promise<string> {
	async function reopen({ ended }: OpenDevice, last: number): Promise<void> {
		await ended;
		signal.throwIfAborted();
		const now = performance.now();
		if (now - last < STEADY_MS) throw new Error("The sound device keeps stopping.");
		return reopen(await open(), now);
	}
	const device = await open();
	reopen(device, -Infinity).catch((error) => signal.aborted || lost(explainError(error)));
	return device.name;
}

export const listen = (setup: AudioSetup, signal: AbortSignal, hear: FrameListener, lost: Lost) =>
	keepOpen(() => openMicrophone(setup, signal, hear), signal, lost);

/** Gives the call to this computer once its devices are open. If they do not open, the call stays where it was. */
export async function moveToComputer(call: CallMedia, setup: AudioSetup, lost: Lost): Promise<AudioInUse> {
	const released = new AbortController();
	const signal = AbortSignal.any([released.signal, call.ended]);
	let microphone: AbortController | undefined;
	let speaker: Speaker | undefined;
	let echo: EchoCanceller | undefined;

	function unmute(): Promise<string> {
		microphone = new AbortController();
		const hear: FrameListener = (frame) => {
			echo?.clean(frame);
			call.hear(device, frame);
		};
		return listen(setup, AbortSignal.any([signal, microphone.signal]), hear, lost);
	}

	async function startSpeaker(): Promise<Speaker> {
		speaker = undefined;
		speaker = await openSpeaker(setup, signal, (frame) => microphone && echo?.played(frame));
		return speaker;
	}

	async function startEcho(): Promise<undefined> {
		echo = (await import("./echo.ts")).echoCanceller();
	}

	const device: CallDevice = {
		kind: "computer",
		play(frame) {
			speaker?.play(frame);
			return speaker !== undefined;
		},
		flush: () => speaker?.flush(),
		mute(muted) {
			if (muted) {
				microphone?.abort();
				microphone = undefined;
			} else if (!microphone) unmute().catch((error) => error.name === "AbortError" || lost(explainError(error)));
		},
		release: () => released.abort(),
	};

	try {
		const [input, , noEcho] = await Promise.all([
			call.muted ? undefined : unmute(),
			keepOpen(startSpeaker, signal, lost),
			startEcho().catch((error) => errorMessage(error).split("\n")[0]),
		]);
		signal.throwIfAborted();
		call.take(device);
		return { input, noEcho };
	} catch (error) {
		released.abort();
		throw error;
	}
}
