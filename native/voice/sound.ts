/** The process that has the devices open. It exits when they stop working, and its parent starts another. */
import { errorMessage, UserError } from "../../src/common/errors.ts";
import type { Peer } from "../../src/helper/channel.ts";
import {
	type AudioUse,
	type DeviceEvents,
	type DeviceHelper,
	type Devices,
	findDevice,
	fromBase64,
	PICK_REMEDY,
	PULSE_BRIDGE,
	preferredDefault,
	toBase64,
	toSamples,
} from "../../src/voice/devices.ts";
import { FRAME_SAMPLES, framer, RATE } from "../../src/voice/pcm.ts";
import { Player } from "../../src/voice/player.ts";
import type { EchoCanceller } from "./echo.ts";
import { type AudioContext, type AudioNode, webAudio } from "./web-audio.ts";

type Hear = (frame: Int16Array) => void;

/** In seconds. The library's microphone loses audio with its default buffer, or one smaller than the speaker's. */
const LATENCY = { withLibraryMicrophone: 0.01, speakerAlone: 0.02 };
const CUSHION = 0.04;
const BLOCK = 1024;
const WATCH_MS = 2000;

async function listDevices(): Promise<Devices> {
	const all = await webAudio().mediaDevices.enumerateDevices();
	const ofKind = (wanted: string) =>
		all
			.filter(({ kind, label }) => kind === wanted && !label.startsWith("Discard all samples"))
			.map(({ deviceId, label }) => ({ id: deviceId, name: label.replace(/\s+/g, " ").trim() }));
	return { inputs: ofKind("audioinput"), outputs: ofKind("audiooutput") };
}

function noDevice(noun: string): UserError {
	return new UserError(`This computer has no ${noun}.`, "Connect one, or talk from a phone with /codex voice server.");
}

async function opening<T>(noun: string, open: () => T | Promise<T>): Promise<T> {
	try {
		return await open();
	} catch (error) {
		throw new UserError(`The ${noun} cannot be opened: ${errorMessage(error).replace(/\s+/g, " ")}`, PICK_REMEDY);
	}
}

async function loadEcho(): Promise<{ echo?: EchoCanceller; missing?: string }> {
	try {
		return { echo: (await import("./echo.ts")).echoCanceller() };
	} catch (error) {
		return { missing: errorMessage(error).split("\n")[0] };
	}
}

/**
 * Reads a PulseAudio or PipeWire microphone with the server's own recorder, because the audio library busy-waits on
 * ALSA's bridge to it, for up to a third of a core. The recorder ends when this process does, on its next write.
 */
function recordFromServer(hear: Hear): Promise<void> {
	const format = ["--format=s16ne", `--rate=${RATE}`, "--channels=1", "--latency-msec=20"];
	const { stdout, stderr } = Bun.spawn(["parec", "--client-name=pi-codex", ...format], { stderr: "pipe" });
	const started = Promise.withResolvers<void>();
	const size = FRAME_SAMPLES * 2;
	void (async () => {
		let rest = Buffer.alloc(0);
		let heard = false;
		for await (const chunk of stdout) {
			heard = true;
			started.resolve();
			for (rest = Buffer.concat([rest, chunk]); rest.length >= size; rest = rest.subarray(size))
				hear(toSamples(rest.subarray(0, size)));
		}
		if (heard) process.exit(1);
		started.reject(new Error(await stderr.text()));
	})();
	return started.promise;
}

/**
 * When a sound server dies, time stands still and nothing throws. And only Linux's servers move a running stream to a
 * new default device, so elsewhere a change in the list of devices is a reason to open them again.
 */
function exitOnChange(context: AudioContext, devices: Devices, followsDefault: boolean): void {
	const watchList = followsDefault && process.platform !== "linux";
	let time = -1;
	setInterval(async () => {
		if (context.currentTime === time) process.exit(1);
		time = context.currentTime;
		if (watchList && !Bun.deepEquals(await listDevices(), devices)) process.exit(1);
	}, WATCH_MS);
}

export function createSound(parent: Peer<DeviceEvents>): DeviceHelper {
	let player: Player<AudioNode> | undefined;
	/** The library drops what nothing refers to. */
	const kept: unknown[] = [];

	function tap(context: AudioContext, source: AudioNode, hear: Hear): void {
		const processor = context.createScriptProcessor(BLOCK, 1, 1);
		const toFrames = framer(context.sampleRate);
		processor.onaudioprocess = ({ inputBuffer }) => toFrames(inputBuffer.getChannelData(0)).forEach(hear);
		source.connect(processor);
		processor.connect(context.destination);
		kept.push(source, processor);
	}

	async function recordFromLibrary(context: AudioContext, deviceId: string | undefined, hear: Hear): Promise<void> {
		const audio = { latency: LATENCY.withLibraryMicrophone, sampleRate: context.sampleRate, deviceId };
		const stream = await webAudio().mediaDevices.getUserMedia({ audio });
		kept.push(stream);
		tap(context, context.createMediaStreamSource(stream), hear);
	}

	async function openDevices(use: AudioUse, input?: string, output?: string): Promise<string | undefined> {
		const { AudioContext } = webAudio();
		const devices = await listDevices();
		if (use !== "play" && devices.inputs.length === 0) throw noDevice("microphone");
		if (use !== "listen" && devices.outputs.length === 0) throw noDevice("speaker");
		const { echo, missing } = use === "call" ? await loadEcho() : {};

		const bridge = findDevice(devices.inputs, PULSE_BRIDGE);
		const fromServer = bridge && (input ?? bridge.id) === bridge.id && Bun.which("parec");
		const latencyHint = fromServer ? LATENCY.speakerAlone : LATENCY.withLibraryMicrophone;
		const sinkId = use === "listen" ? { type: "none" as const } : (output ?? preferredDefault(devices.outputs));
		const context = await opening("speaker", () => new AudioContext({ latencyHint, sinkId }));
		const speaker = context.createGain();
		speaker.connect(context.destination);
		player = new Player(context, speaker, CUSHION);
		if (echo) tap(context, speaker, echo.played);

		const hear: Hear = (frame) => {
			echo?.clean(frame);
			parent.notify("captured", toBase64(frame));
		};
		const record = () =>
			fromServer ? recordFromServer(hear) : recordFromLibrary(context, input ?? preferredDefault(devices.inputs), hear);
		if (use !== "play") await opening("microphone", record);
		exitOnChange(context, devices, !input || !output);
		return missing;
	}

	return {
		listDevices,
		openDevices,
		play: (frame) => player?.play(fromBase64(frame)),
		flush: () => player?.flush(),
	};
}
