/**
 * Opens a microphone or a speaker until a signal is aborted. The audio library cannot close a microphone, and spins when
 * the sound server dies, so each open device is a process of its own, which is killed at the end.
 */
import { spawn } from "node:child_process";
import { type HelperCommand, startHelper } from "../helper/start.ts";
import {
	type AudioSetup,
	connectedDevice,
	DEFAULT_DEVICE,
	type DeviceEvents,
	type DeviceHelper,
	findDevice,
	listDevices,
	PULSE_BRIDGE,
	pulseDevices,
	pulseName,
	withSoundTimeout,
} from "./devices.ts";
import { FRAME_SAMPLES, RATE } from "./pcm.ts";

export type FrameListener = (frame: Int16Array) => void;

export interface OpenDevice {
	name: string;
	/** Resolves when the device has stopped or was closed. */
	ended: Promise<unknown>;
}

export interface Speaker extends OpenDevice {
	play(frame: Int16Array): void;
	/** Drops what has not been heard yet. */
	flush(): void;
}

const FRAME_BYTES = FRAME_SAMPLES * 2;

export const toBase64 = (samples: Int16Array) =>
	Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength).toString("base64");
export const toSamples = (bytes: Uint8Array) => new Int16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1);
export const fromBase64 = (text: string) => toSamples(Buffer.from(text, "base64"));

/** Waits until `child` has its device open, and kills it if that fails or the signal is aborted. */
async function openOrKill(child: { kill(signal: "SIGKILL"): unknown }, signal: AbortSignal, opened: Promise<unknown>) {
	const kill = () => void child.kill("SIGKILL");
	signal.addEventListener("abort", kill);
	if (signal.aborted) kill();
	try {
		await withSoundTimeout(opened);
	} catch (error) {
		kill();
		signal.throwIfAborted();
		throw error;
	}
}

function startDevice(command: HelperCommand, hear: FrameListener | undefined, env?: Record<string, string>) {
	const handlers: DeviceEvents = { sounded: (frame) => hear?.(fromBase64(frame)) };
	return startHelper<DeviceHelper, DeviceEvents>(command, "voice", { env, handlers });
}

/**
 * Records with PulseAudio's `parec`, which also works with PipeWire. The audio library starts far slower, and busy-waits
 * on ALSA's bridge to the server. If this process dies, `parec` ends on its next write.
 */
async function recordFromServer(source: string | undefined, signal: AbortSignal, hear: FrameListener) {
	const format = ["--format=s16ne", `--rate=${RATE}`, "--channels=1", "--latency-msec=20"];
	const args = ["--client-name=pi-codex", ...format, ...(source ? [`--device=${source}`] : [])];
	const recorder = spawn("parec", args, { stdio: ["ignore", "pipe", "ignore"] });
	const opened = Promise.withResolvers<void>();
	const ended = new Promise((resolve) => recorder.on("error", resolve).on("exit", resolve));
	void ended.then(() => opened.reject(new Error("The sound server does not let parec record from the microphone.")));
	let rest = Buffer.alloc(0);
	recorder.stdout.on("data", (chunk) => {
		opened.resolve();
		for (rest = Buffer.concat([rest, chunk]); rest.length >= FRAME_BYTES; rest = rest.subarray(FRAME_BYTES))
			hear(toSamples(rest.subarray(0, FRAME_BYTES)));
	});
	await openOrKill(recorder, signal, opened.promise);
	return { ended };
}

async function recordFromLibrary(
	command: HelperCommand,
	id: string | undefined,
	signal: AbortSignal,
	hear: FrameListener,
) {
	signal.throwIfAborted();
	const helper = startDevice(command, hear);
	await openOrKill(helper.process, signal, helper.call("openMicrophone", id));
	return { ended: helper.ended };
}

export async function openMicrophone(
	{ command, inputDevice }: AudioSetup,
	signal: AbortSignal,
	hear: FrameListener,
): Promise<OpenDevice> {
	const whileOpen: FrameListener = (frame) => signal.aborted || hear(frame);
	const fromLibrary = (id?: string) => recordFromLibrary(command, id, signal, whileOpen);
	if (!inputDevice) {
		const onLinux = process.platform === "linux";
		const recorder = onLinux && (await recordFromServer(undefined, signal, whileOpen).catch(() => undefined));
		return { name: DEFAULT_DEVICE, ...(recorder || (await fromLibrary())) };
	}
	const device =
		findDevice(await pulseDevices("sources"), inputDevice) ??
		connectedDevice((await listDevices(command)).inputs, inputDevice, "microphone");
	const source = pulseName(device);
	return {
		name: device.name,
		...(await (source ? recordFromServer(source, signal, whileOpen) : fromLibrary(device.id))),
	};
}

/** `played` gets every frame just before the speaker puts it out, for echo cancellation. */
export async function openSpeaker(
	{ command, outputDevice }: AudioSetup,
	signal: AbortSignal,
	played?: FrameListener,
): Promise<Speaker> {
	const outputs = outputDevice ? (await listDevices(command)).outputs : [];
	const device = outputDevice ? connectedDevice(outputs, outputDevice, "speaker") : undefined;
	const sink = device && pulseName(device);
	const helper = startDevice(command, played, sink ? { PULSE_SINK: sink } : {});
	await openOrKill(
		helper.process,
		signal,
		helper.call("openSpeaker", (sink ? findDevice(outputs, PULSE_BRIDGE) : device)?.id),
	);
	return {
		name: device?.name ?? DEFAULT_DEVICE,
		ended: helper.ended,
		play: (frame) => helper.notify("play", toBase64(frame)),
		flush: () => helper.notify("flush"),
	};
}
