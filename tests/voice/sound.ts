/** A private PulseAudio server with null sinks: what is played into `mic` is heard by the product, and `spk` is recorded. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { available, until } from "../support/index.ts";

export const HAS_SOUND = ["pulseaudio", "pactl", "espeak-ng", "sox"].every((name) => available(name));
export const RATE = 24_000;

/** One bus carries every device on one clock. Its channels, in order: */
const DEVICES = { mic: "front-left", spk: "front-right", mic2: "rear-left", spk2: "rear-right" };
const BUS = `rate=48000 channels=4 channel_map=${Object.values(DEVICES)}`;

export function tone(hertz, seconds) {
	return Int16Array.from({ length: seconds * RATE }, (_, at) => 9000 * Math.sin((2 * Math.PI * hertz * at) / RATE));
}

export async function speech(text) {
	const bytes = await Bun.$`espeak-ng --stdout ${text} | sox -t wav - -t s16 -r ${RATE} -c 1 -`.quiet().bytes();
	return toSamples(bytes);
}

export function toSamples(bytes) {
	return new Int16Array(Uint8Array.from(bytes).buffer, 0, bytes.length >> 1);
}

/** For how many seconds the samples are loud, or, given a frequency, dominated by it. */
export function secondsOf(samples, hertz?) {
	const size = RATE / 50;
	let blocks = 0;
	for (let start = 0; start + size <= samples.length; start += size) {
		let [energy, real, imaginary] = [0, 0, 0];
		for (let at = 0; at < size; at++) {
			const sample = samples[start + at];
			energy += sample ** 2;
			if (!hertz || !sample) continue;
			real += sample * Math.cos((2 * Math.PI * hertz * at) / RATE);
			imaginary += sample * Math.sin((2 * Math.PI * hertz * at) / RATE);
		}
		const share = hertz ? (2 * (real ** 2 + imaginary ** 2)) / size / energy : 1;
		if (energy / size > 400 ** 2 && share > 0.6) blocks++;
	}
	return blocks / 50;
}

export async function soundServer() {
	const dir = mkdtempSync(join(tmpdir(), "pi-codex-sound-"));
	const socket = join(dir, "socket");
	const env = { PULSE_SERVER: `unix:${socket}`, XDG_RUNTIME_DIR: dir, XDG_CONFIG_HOME: dir };
	const options = { env: { PATH: process.env.PATH, HOME: dir, ...env }, stderr: "ignore" };
	const remap = (name) => `channels=1 channel_map=mono master_channel_map=${DEVICES[name]} remix=no`;
	const modules = [
		`module-null-sink sink_name=bus ${BUS} norewinds=1`,
		...Object.keys(DEVICES).map(
			(name) =>
				`module-remap-sink sink_name=${name} master=bus ${remap(name)} sink_properties=device.description=Sink-${name}`,
		),
		...["mic", "mic2", "spk"].map(
			(name) =>
				`module-remap-source source_name=${name}-in master=bus.monitor ${remap(name)} source_properties=device.description=Source-${name}`,
		),
		`module-native-protocol-unix socket=${socket} auth-anonymous=1`,
	];
	const flags = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"];
	const children = [Bun.spawn(["pulseaudio", ...flags, ...modules.flatMap((line) => ["-L", line])], options)];
	const spawn = (argv, more = {}) => children[children.push(Bun.spawn(argv, { ...options, ...more })) - 1];
	const pactl = (...args) => spawn(["pactl", ...args]).stdout.text();
	const setDefaults = async (source = "mic", sink = "spk") => {
		await pactl("set-default-source", `${source}-in`);
		await pactl("set-default-sink", sink);
	};
	await until(() => pactl("info"));
	await setDefaults();

	// The product reaches no sound card of the machine: this file replaces ALSA's whole configuration.
	const pcm = (name, label, more = "") => `pcm.${name} { type pulse ${more} hint { show on description "${label}" } }`;
	const alsa = join(dir, "alsa.conf");
	writeFileSync(
		alsa,
		[
			pcm("default", "Default"),
			pcm("pulse", "PulseAudio Sound Server"),
			pcm("desk", "Desk speaker", "device spk2"),
			pcm("boom", "Boom microphone", "device mic2-in"),
		].join("\n"),
	);
	const raw = ["--raw", "--format=s16le", `--rate=${RATE}`, "--latency-msec=30"];

	/** Plays into a device. Resolves at the end. */
	const play = (samples, device = "mic") =>
		spawn(["pacat", ...raw, "--channels=1", "-d", device], { stdin: new Uint8Array(samples.buffer) }).exited;

	return {
		env: { ...env, ALSA_CONFIG_PATH: alsa },
		setDefaults,
		/** How many streams are reading from a microphone. */
		openMicrophones: async () =>
			(await pactl("list", "source-outputs")).match(/application\.name = "(ALSA|pi-codex)/g)?.length ?? 0,
		play,
		/** Hums into a microphone until `heard` gives samples that hold the hum, however long it takes to open. */
		humUntil: (heard, device?) =>
			until(() => play(tone(440, 0.6), device).then(() => secondsOf(heard() ?? [], 440) > 0.3)),
		/** Records every device from now on, and gives a function that returns one device's samples so far. */
		record() {
			const chunks = [];
			const map = `--channel-map=${Object.values(DEVICES)}`;
			const recorder = spawn(["parec", ...raw, "--channels=4", map, "-d", "bus.monitor"]);
			void (async () => {
				for await (const chunk of recorder.stdout) chunks.push(chunk);
			})();
			const read = (device) => {
				const channel = Object.keys(DEVICES).indexOf(device);
				return toSamples(Buffer.concat(chunks)).filter((_, at) => at % 4 === channel);
			};
			const holds = (device, hertz) => until(() => secondsOf(read(device), hertz) > 0.3, undefined, undefined, 150);
			return Object.assign(read, { holds, [Symbol.dispose]: () => recorder.kill() });
		},
		async [Symbol.asyncDispose]() {
			for (const child of children) child.kill("SIGKILL");
			await Promise.all(children.map((child) => child.exited));
			rmSync(dir, { recursive: true, force: true });
		},
	};
}
