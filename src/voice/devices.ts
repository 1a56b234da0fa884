/**
 * Microphones and speakers. The audio library cannot close a microphone, and spins when the sound server dies, so each
 * use of a device is a helper process of its own, which is killed at the end.
 */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { errorMessage, UserError } from "../common/errors.ts";
import { plural } from "../common/text.ts";
import { type HelperCommand, startHelper } from "../helper/start.ts";

export interface Device {
	id: string;
	name: string;
}

export interface Devices {
	inputs: Device[];
	outputs: Device[];
}

/** Each an id or a name. Empty follows the system default. */
export interface Pinned {
	inputDevice: string;
	outputDevice: string;
}

export interface AudioSetup extends Pinned {
	command: HelperCommand;
}

export type AudioUse = "call" | "listen" | "play";

/** Frames cross as base64. */
export interface DeviceHelper {
	listDevices(): Promise<Devices>;
	/** Resolves to the reason if a call gets no echo cancellation. */
	openDevices(use: AudioUse, input?: string, output?: string): Promise<string | undefined>;
	play(frame: string): void;
	flush(): void;
}

export interface DeviceEvents {
	captured(frame: string): void;
}

export const DEFAULT_DEVICE = "system default";
export const PICK_REMEDY = "Run `pi-codex voice devices` to choose and test devices.";
/** ALSA's way to a PulseAudio or PipeWire server. It lists none of the server's own devices, so `pactl` does. */
export const PULSE_BRIDGE = "PulseAudio Sound Server";
const PULSE_PREFIX = "pulse:";
const ANSWER_MS = 20_000;

export const toBase64 = (samples: Int16Array) =>
	Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength).toString("base64");
export const toSamples = (bytes: Uint8Array) => new Int16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1);
export const fromBase64 = (text: string) => toSamples(Buffer.from(text, "base64"));

function startDevices(command: HelperCommand, env: Record<string, string>, handlers: Partial<DeviceEvents> = {}) {
	const helper = startHelper<DeviceHelper>(command, "voice", { env, handlers });
	const close = () => void helper.process.kill("SIGKILL");
	/** A sound server that hangs would otherwise hang its caller. */
	async function inTime<T>(answer: Promise<T>): Promise<T> {
		const late = Promise.withResolvers<never>();
		const timer = setTimeout(() => late.reject(new Error("The sound system does not answer.")), ANSWER_MS);
		try {
			return await Promise.race([answer, late.promise]);
		} catch (error) {
			close();
			throw error;
		} finally {
			clearTimeout(timer);
		}
	}
	return { helper, close, inTime };
}

async function pulseDevices(kind: "sources" | "sinks"): Promise<Device[]> {
	const options = { env: { ...process.env, LC_ALL: "C.UTF-8", LANGUAGE: "C" }, timeout: 3000 };
	const { stdout } = await promisify(execFile)("pactl", ["list", kind], options).catch(() => ({ stdout: "" }));
	return [...stdout.matchAll(/^\tName: (.+)\n\tDescription: (.+)$/gm)].flatMap(([, id = "", name = ""]) =>
		id.endsWith(".monitor") ? [] : { id: PULSE_PREFIX + id, name },
	);
}

export async function listDevices(command: HelperCommand): Promise<Devices> {
	const { helper, close, inTime } = startDevices(command, {});
	const { inputs, outputs } = await inTime(helper.call("listDevices"));
	close();
	if (!outputs.some(({ name }) => name === PULSE_BRIDGE)) return { inputs, outputs };
	const [sources, sinks] = await Promise.all([pulseDevices("sources"), pulseDevices("sinks")]);
	return { inputs: [...sources, ...inputs], outputs: [...sinks, ...outputs] };
}

/** PipeWire's own ALSA plugin can spin two cores, where its PulseAudio side does the same job for next to nothing. */
export function preferredDefault(devices: Device[]): string | undefined {
	if (!devices.some(({ name }) => /^Default ALSA.*PipeWire/.test(name))) return undefined;
	return devices.find(({ name }) => name === PULSE_BRIDGE)?.id;
}

export function findDevice(devices: Device[], pinned: string): Device | undefined {
	const name = pinned.trim().toLowerCase();
	return devices.find(({ id }) => id === pinned) ?? devices.find((device) => device.name.toLowerCase() === name);
}

/** How to reach a pinned device: the id for the audio library, and the variable that steers the PulseAudio bridge. */
function route(devices: Device[], pinned: string, noun: string, variable: string) {
	if (!pinned) return { name: DEFAULT_DEVICE, id: undefined, env: {} };
	const device = findDevice(devices, pinned);
	if (!device) throw new UserError(`The ${noun} "${pinned}" is not connected.`, PICK_REMEDY);
	if (!device.id.startsWith(PULSE_PREFIX)) return { ...device, env: {} };
	const env = { [variable]: device.id.slice(PULSE_PREFIX.length) };
	return { name: device.name, id: findDevice(devices, PULSE_BRIDGE)?.id, env };
}

function routes({ inputs, outputs }: Devices, { inputDevice, outputDevice }: Pinned) {
	return {
		input: route(inputs, inputDevice, "microphone", "PULSE_SOURCE"),
		output: route(outputs, outputDevice, "speaker", "PULSE_SINK"),
	};
}

export type OpenAudio = Awaited<ReturnType<typeof openAudio>>;

/** Opens the devices that `use` needs, and resolves once they run. */
export async function openAudio(setup: AudioSetup, use: AudioUse, hear: (frame: Int16Array) => void = () => {}) {
	const inputDevice = use === "play" ? "" : setup.inputDevice;
	const outputDevice = use === "listen" ? "" : setup.outputDevice;
	const devices = inputDevice || outputDevice ? await listDevices(setup.command) : { inputs: [], outputs: [] };
	const { input, output } = routes(devices, { inputDevice, outputDevice });
	const captured = (frame: string) => hear(fromBase64(frame));
	const { helper, close, inTime } = startDevices(setup.command, { ...input.env, ...output.env }, { captured });
	const noEcho = await inTime(helper.call("openDevices", use, input.id, output.id));
	return {
		inUse: { input: input.name, output: output.name, noEcho },
		ended: helper.ended,
		play: (frame: Int16Array) => helper.notify("play", toBase64(frame)),
		flush: () => helper.notify("flush"),
		close,
	};
}

/** For `doctor`. Voice is optional, so nothing here fails. */
export async function checkAudio(
	command: HelperCommand,
	pinned: Pinned,
): Promise<{ status: "ok" | "warn"; detail: string; fix?: string }> {
	try {
		const devices = await listDevices(command);
		routes(devices, pinned);
		const detail = `${plural(devices.inputs.length, "microphone")}, ${plural(devices.outputs.length, "speaker")}`;
		if (devices.inputs.length > 0 && devices.outputs.length > 0) return { status: "ok", detail };
		return { status: "warn", detail, fix: "Connect a device, or talk from a phone with /codex voice server." };
	} catch (error) {
		return { status: "warn", detail: errorMessage(error), fix: error instanceof UserError ? error.remedy : undefined };
	}
}
