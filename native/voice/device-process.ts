/** The process that has a device open. It exits when the device stops working, and its parent starts another. */
import { errorMessage, UserError } from "../../src/common/errors.ts";
import type { Peer } from "../../src/helper/channel.ts";
import { fromBase64, toBase64 } from "../../src/voice/audio.ts";
import {
	type DeviceEvents,
	type DeviceHelper,
	type Devices,
	PICK_REMEDY,
	preferredDefault,
} from "../../src/voice/devices.ts";
import { FRAME_MS, framer } from "../../src/voice/pcm.ts";
import { Player } from "../../src/voice/player.ts";
import { type AudioContext, type AudioNode, webAudio } from "./web-audio.ts";

/** In seconds. The library's microphone loses audio with its default buffer, or one smaller than its context's. */
const LATENCY = { microphone: 0.01, speaker: 0.02 };
/** In seconds: how late a frame may come without leaving a gap. */
const CUSHION = 0.04;
const BLOCK_SAMPLES = 1024;
const WATCH_MS = 2000;
const NOUNS = { inputs: "microphone", outputs: "speaker" };

async function listDevices(): Promise<Devices> {
	const all = await webAudio().mediaDevices.enumerateDevices();
	const ofKind = (wanted: string) =>
		all
			.filter(({ kind, label }) => kind === wanted && !label.startsWith("Discard all samples"))
			.map(({ deviceId, label }) => ({ id: deviceId, name: label.replace(/\s+/g, " ").trim() }));
	return { inputs: ofKind("audioinput"), outputs: ofKind("audiooutput") };
}

/**
 * When a sound server dies, the context's clock stops and nothing throws. And only Linux's servers move a running
 * stream off a device that has gone or is no longer the default, so elsewhere any change in the list of devices is a
 * reason to open it again.
 */
function exitOnChange(context: AudioContext, devices: Devices): void {
	let time = -1;
	setInterval(async () => {
		if (context.currentTime === time) process.exit(1);
		time = context.currentTime;
		if (process.platform !== "linux" && !Bun.deepEquals(await listDevices(), devices)) process.exit(1);
	}, WATCH_MS);
}

export function createDeviceProcess(parent: Peer<DeviceEvents>): DeviceHelper {
	let player: Player<AudioNode> | undefined;
	/** The library stops an audio node once it is garbage-collected, so the nodes in use are referenced here. */
	const liveNodes: unknown[] = [];

	function report(frames: Iterable<Int16Array> = []): void {
		for (const frame of frames) parent.notify("sounded", toBase64(frame));
	}

	async function startMicrophone(deviceId?: string): Promise<AudioContext> {
		const { AudioContext, mediaDevices } = webAudio();
		const context = new AudioContext({ latencyHint: LATENCY.microphone, sinkId: { type: "none" } });
		const audio = { latency: LATENCY.microphone, sampleRate: context.sampleRate, deviceId };
		const stream = await mediaDevices.getUserMedia({ audio });
		const source = context.createMediaStreamSource(stream);
		const processor = context.createScriptProcessor(BLOCK_SAMPLES, 1, 1);
		const toFrames = framer(context.sampleRate);
		processor.onaudioprocess = ({ inputBuffer }) => report(toFrames(inputBuffer.getChannelData(0)));
		source.connect(processor);
		processor.connect(context.destination);
		liveNodes.push(stream, source, processor);
		return context;
	}

	async function startSpeaker(sinkId?: string): Promise<AudioContext> {
		const context = new (webAudio().AudioContext)({ latencyHint: LATENCY.speaker, sinkId });
		player = new Player(context, context.destination, CUSHION);
		setInterval(() => report(player?.upcomingFrames()), FRAME_MS);
		return context;
	}

	async function open(kind: keyof Devices, start: (id?: string) => Promise<AudioContext>, id?: string): Promise<void> {
		const devices = await listDevices();
		const noun = NOUNS[kind];
		if (devices[kind].length === 0)
			throw new UserError(
				`This computer has no ${noun}.`,
				"Connect one, or talk from a phone with /codex voice server.",
			);
		const context = await start(id ?? preferredDefault(devices[kind])).catch((error) => {
			throw new UserError(`The ${noun} cannot be opened: ${errorMessage(error).replace(/\s+/g, " ")}`, PICK_REMEDY);
		});
		exitOnChange(context, devices);
	}

	return {
		listDevices,
		openMicrophone: (id) => open("inputs", startMicrophone, id),
		openSpeaker: (id) => open("outputs", startSpeaker, id),
		play(frame) {
			report(player?.upcomingFrames());
			player?.play(fromBase64(frame));
		},
		flush: () => player?.flush(),
	};
}
