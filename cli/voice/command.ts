import type { Command } from "commander";
import { withExamples } from "../ui/terminal.ts";

export function addVoiceCommand(program: Command): void {
	const voice = program.command("voice").description("Set up the microphone and speaker");
	const devices = voice
		.command("devices", { isDefault: true })
		.description("Choose and test sound devices, or list them when piped")
		.option("--json", "print {inputs, outputs}")
		.action(async (options) => (await import("./devices.ts")).showDevices(options));
	withExamples(voice, ["pi-codex voice devices", "Choose a microphone and a speaker"]);
	withExamples(
		devices,
		["pi-codex voice devices", "Choose with a level meter and a test tone"],
		["pi-codex voice devices --json", "List ids for voice.inputDevice and voice.outputDevice"],
	);
}
