/** Lists microphones and speakers, and finds the pinned ones. The audio library only ever runs in a helper process. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { errorMessage, UserError } from "../common/errors.ts";
import { plural } from "../common/text.ts";
import { within } from "../common/values.ts";
import { type HelperCommand, startHelper } from "../helper/start.ts";

export interface Device {
	id: string;
	name: string;
}

export interface Devices {
	inputs: Device[];
	outputs: Device[];
}

/** The devices that the settings choose, each by id or name. An empty one follows the system default. */
export interface Pinned {
	inputDevice: string;
	outputDevice: string;
}

export interface AudioSetup extends Pinned {
	command: HelperCommand;
}

/** A helper process opens one device. Frames cross as base64. */
export interface DeviceHelper {
	listDevices(): Promise<Devices>;
	openMicrophone(id?: string): Promise<void>;
	openSpeaker(id?: string): Promise<void>;
	play(frame: string): void;
	flush(): void;
}

export interface DeviceEvents {
	/** What the microphone took in, or what the speaker is about to put out, silence too. */
	sounded(frame: string): void;
}

export const DEFAULT_DEVICE = "system default";
export const PICK_REMEDY = "Run `pi-codex voice devices` to choose and test devices.";
/** ALSA's way to a PulseAudio or PipeWire server. It lists none of the server's own devices, so `pactl` does. */
export const PULSE_BRIDGE = "PulseAudio Sound Server";
const PULSE_PREFIX = "pulse:";
const ANSWER_MS = 20_000;

/** Rejects if `answer` takes too long, so that a hung sound server does not hang its caller. */
export async function withSoundTimeout<T>(answer: Promise<T>): Promise<T> {
	const answered = await within(ANSWER_MS, Promise.all([answer]));
	if (!answered) throw new Error("The sound system does not answer.");
	return answered[0];
}

/** PulseAudio's name for a device. Undefined for a device that the audio library listed. */
export const pulseName = ({ id }: Device) => (id.startsWith(PULSE_PREFIX) ? id.slice(PULSE_PREFIX.length) : undefined);

export async function pulseDevices(kind: "sources" | "sinks"): Promise<Device[]> {
	const options = { env: { ...process.env, LC_ALL: "C.UTF-8", LANGUAGE: "C" }, timeout: 3000 };
	const { stdout } = await promisify(execFile)("pactl", ["list", kind], options).catch(() => ({ stdout: "" }));
	return [...stdout.matchAll(/^\tName: (.+)\n\tDescription: (.+)$/gm)].flatMap(([, id = "", name = ""]) =>
		id.endsWith(".monitor") ? [] : { id: PULSE_PREFIX + id, name },
	);
}

export async function listDevices(command: HelperCommand): Promise<Devices> {
	const helper = startHelper<DeviceHelper>(command, "voice");
	const { inputs, outputs } = await withSoundTimeout(helper.call("listDevices")).finally(() =>
		helper.process.kill("SIGKILL"),
	);
	if (!findDevice(outputs, PULSE_BRIDGE)) return { inputs, outputs };
	const [sources, sinks] = await Promise.all([pulseDevices("sources"), pulseDevices("sinks")]);
	return { inputs: [...sources, ...inputs], outputs: [...sinks, ...outputs] };
}

/** The device to open in place of ALSA's default, if that is PipeWire's plugin, which can keep two cores busy. */
export function preferredDefault(devices: Device[]): string | undefined {
	const isPipeWire = devices.some(({ name }) => /^Default ALSA.*PipeWire/.test(name));
	return isPipeWire ? findDevice(devices, PULSE_BRIDGE)?.id : undefined;
}

export function findDevice(devices: Device[], pinned: string): Device | undefined {
	const name = pinned.trim().toLowerCase();
	return devices.find(({ id }) => id === pinned) ?? devices.find((device) => device.name.toLowerCase() === name);
}

export function connectedDevice(devices: Device[], pinned: string, noun: "microphone" | "speaker"): Device {
	const device = findDevice(devices, pinned);
	if (!device) throw new UserError(`The ${noun} "${pinned}" is not connected.`, PICK_REMEDY);
	return device;
}

/** The audio check of `doctor`. Voice is optional, so the worst result is a warning. */
export async function checkAudio(
	command: HelperCommand,
	{ inputDevice, outputDevice }: Pinned,
): Promise<{ status: "ok" | "warn"; detail: string; fix?: string }> {
	try {
		const { inputs, outputs } = await listDevices(command);
		if (inputDevice) connectedDevice(inputs, inputDevice, "microphone");
		if (outputDevice) connectedDevice(outputs, outputDevice, "speaker");
		const detail = `${plural(inputs.length, "microphone")}, ${plural(outputs.length, "speaker")}`;
		if (inputs.length > 0 && outputs.length > 0) return { status: "ok", detail };
		return { status: "warn", detail, fix: "Connect a device, or talk from a phone with /codex voice server." };
	} catch (error) {
		return { status: "warn", detail: errorMessage(error), fix: error instanceof UserError ? error.remedy : undefined };
	}
}
