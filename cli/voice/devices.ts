import { defaultAgentDir } from "../../src/common/paths.ts";
import { inert } from "../../src/common/text.ts";
import { globalSettingsPath, loadSettings } from "../../src/config/load.ts";
import { saveSettings } from "../../src/config/save.ts";
import type { HelperCommand } from "../../src/helper/start.ts";
import { DEFAULT_DEVICE, type Device, findDevice, listDevices } from "../../src/voice/devices.ts";
import { isInteractive, printJson, printNote } from "../ui/terminal.ts";

function marked(devices: Device[], pinned: string) {
	const chosen = findDevice(devices, pinned);
	return devices.map((device) => ({ ...device, pinned: device === chosen }));
}

function section(title: string, devices: Device[], pinned: string): string {
	const rows = marked(devices, pinned).map(({ id, name, pinned }) => `${pinned ? "*" : " "} ${name}  (${id})`);
	const missing = pinned && !findDevice(devices, pinned) ? `, which is not connected` : "";
	return inert(
		[`${title} (using ${pinned || DEFAULT_DEVICE}${missing})`, ...(rows.length ? rows : ["  none"])].join("\n"),
	);
}

export async function showDevices({ json }: { json?: boolean }): Promise<void> {
	const agentDir = defaultAgentDir();
	const { inputDevice, outputDevice } = loadSettings({ agentDir }).settings.voice;
	const command: HelperCommand = [process.execPath];
	const devices = await listDevices(command);
	const { inputs, outputs } = devices;
	if (json) return printJson({ inputs: marked(inputs, inputDevice), outputs: marked(outputs, outputDevice) });
	if (!isInteractive() || inputs.length + outputs.length === 0)
		return console.log(
			`${section("Microphones", inputs, inputDevice)}\n\n${section("Speakers", outputs, outputDevice)}`,
		);

	const { pickDevices } = await import("./picker.tsx");
	const chosen = await pickDevices(devices, { command, inputDevice, outputDevice });
	const path = globalSettingsPath(agentDir);
	await saveSettings(path, {
		"voice.inputDevice": chosen.inputDevice || undefined,
		"voice.outputDevice": chosen.outputDevice || undefined,
		"voice.audioSetupCompleted": true,
	});
	const nameOf = (list: Device[], id: string) => inert(findDevice(list, id)?.name ?? DEFAULT_DEVICE);
	console.log(`Microphone: ${nameOf(inputs, chosen.inputDevice)}\nSpeaker: ${nameOf(outputs, chosen.outputDevice)}`);
	printNote(`Saved in ${path}.`);
}
