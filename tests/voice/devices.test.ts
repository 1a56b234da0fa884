import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { dirname, join } from "node:path";
import { voiceAssets } from "../../scripts/build/voice-assets.ts";
import { checkAudio, preferredDefault } from "../../src/voice/devices.ts";
import { binary, KEYS, ROOT, sandbox, until } from "../support/index.ts";
import { voiceSandbox } from "./service.ts";
import { HAS_SOUND, secondsOf, soundServer, tone } from "./sound.ts";

describe.if(HAS_SOUND)("pi-codex voice devices", () => {
	let sound;
	beforeAll(async () => {
		sound = await soundServer();
	});
	afterAll(() => sound[Symbol.asyncDispose]());

	test("lists the sound server's devices and ALSA's, as JSON and as text", async () => {
		await using box = await sandbox({ env: sound.env, settings: { voice: { outputDevice: "Desk speaker" } } });
		const json = await box.cli(["voice", "devices", "--json"]);
		expect(json).toMatchObject({ code: 0, stderr: "" });
		const { inputs, outputs } = JSON.parse(json.stdout);
		expect(inputs).toContainEqual({ id: "pulse:mic2-in", name: "Source-mic2", pinned: false });
		expect(outputs.filter(({ pinned }) => pinned)).toEqual([
			{ id: expect.any(String), name: "Desk speaker", pinned: true },
		]);
		expect((await box.cli(["voice"])).stdout).toMatch(/^Microphones \(using system default\)\n.*\* Desk speaker/s);
	});

	test("the picker shows the level, plays a tone and saves the choice", async () => {
		await using box = await sandbox({ env: sound.env, settings: { voice: { v3Voice: "sol" } } });
		const screen = await box.cliScreen(["voice", "devices"]);
		async function moveTo(name) {
			while (!screen.text.includes(`❯ ${name}`)) {
				const before = screen.text.match(/❯ .*/)?.[0];
				screen.type(KEYS.down);
				await until(() => (screen.text.match(/❯ .*/)?.[0] ?? before) !== before);
			}
		}
		await screen.shows("Say something ░");
		await moveTo("Source-mic2");
		void sound.play(tone(440, 20), "mic2");
		await screen.shows("Say something ██████");
		screen.type(KEYS.enter);
		await screen.shows("Press t");
		await until(async () => (await sound.openMicrophones()) === 0);
		await moveTo("Sink-spk2");
		using recorded = sound.record();
		await until(() => {
			screen.type("t");
			return Bun.sleep(500).then(() => secondsOf(recorded("spk2"), 440) > 0.2);
		});
		screen.type(KEYS.enter);
		expect(await screen.process.exited).toBe(0);
		expect(JSON.parse(box.read(join(box.agentDir, "pi-codex-conversion.json"))).voice).toEqual({
			v3Voice: "sol",
			inputDevice: "pulse:mic2-in",
			outputDevice: "pulse:spk2",
			audioSetupCompleted: true,
		});
	});

	test("the compiled helper ends a call when the sound server goes away", async () => {
		const own = await soundServer();
		const settings = { tools: { customRustBinariesDir: dirname(await binary()) } };
		await using box = await voiceSandbox({ env: own.env, settings });
		const pi = await box.rpc();
		const told = await pi.command("/codex voice realtime").finally(() => own[Symbol.asyncDispose]());
		expect(told).toBe("Voice: call live.");
		await pi.event((event) => event.message?.startsWith?.("The call has ended. This computer has no "));
	});
});

describe.if(process.platform === "linux")("without sound", () => {
	test("a missing ALSA library is named, with what to install", async () => {
		await using box = await sandbox({ files: { "lib/libasound.so.2": "" } });
		const env = { LD_LIBRARY_PATH: join(box.cwd, "lib") };
		const { code, stderr } = await box.cli(["voice", "devices"], { env });
		expect(code).toBe(1);
		expect(stderr).toMatch(/^Audio cannot load: .*libasound.*\n.*Install ALSA/);
	});

	test("doctor's check warns about a pinned device that is gone", async () => {
		await using box = await sandbox({ files: { "alsa.conf": "" } });
		const command = ["env", `ALSA_CONFIG_PATH=${join(box.cwd, "alsa.conf")}`, await binary()];
		const unpinned = { inputDevice: "", outputDevice: "" };
		expect(await checkAudio(command, unpinned)).toMatchObject({ status: "warn", detail: "0 microphones, 0 speakers" });
		expect((await checkAudio(command, { ...unpinned, inputDevice: "USB" })).detail).toContain('"USB" is not connected');
	});
});

test("a build for a target without addons says so when audio is used", async () => {
	await using box = await sandbox();
	const entrypoints = [join(ROOT, "native/voice/web-audio.ts")];
	await Bun.build({ entrypoints, outdir: box.cwd, target: "bun", plugins: [voiceAssets("linux-x64-musl")] });
	const { webAudio } = await import(join(box.cwd, "web-audio.js"));
	expect(webAudio).toThrow("the linux-x64-musl build has no audio library");
});

test("PipeWire is reached through its PulseAudio side", () => {
	const bridge = { id: "2", name: "PulseAudio Sound Server" };
	expect(preferredDefault([{ id: "1", name: "Default ALSA Output (currently PipeWire Media Server)" }, bridge])).toBe(
		"2",
	);
	expect(preferredDefault([{ id: "1", name: "Default" }, bridge])).toBeUndefined();
});
