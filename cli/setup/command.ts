import { type Command, Option } from "commander";
import { withExamples } from "../ui/terminal.ts";

export function addSetupCommand(program: Command): void {
	const preset = new Option(
		"--preset <name>",
		"settings to start with; recommended (Notebook, shorter prompt, Codex V2) gives the model full access",
	);
	withExamples(
		program
			.command("setup")
			.description("Install the extension and this command, and test them")
			.option("-y, --yes", "agree to install Pi, switch off replaced packages and add import shims")
			.addOption(preset.choices(["default", "recommended"]))
			.addOption(new Option("--sandbox <mode>", "confine the model").choices(["off", "workspace-write", "read-only"]))
			.action(async (options) => (await import("./setup.ts")).setup(options)),
		["pi-codex setup", "Be guided through it; also upgrades"],
		["pi-codex setup --yes --preset recommended", "Ask nothing, and give the model full access"],
	);
}

export function addUninstallCommand(program: Command): void {
	withExamples(
		program
			.command("uninstall")
			.description("Undo setup, keeping settings, sessions and usage history")
			.option("-y, --yes", "do not ask first")
			.action(async (options) => (await import("./maintain.ts")).runUninstall(options)),
		["pi-codex uninstall", "Remove pi-codex, and switch replaced packages back on"],
	);
}

export function addHelpersCommand(program: Command): void {
	const helpers = program.command("helpers").description("The helper that runs PTYs, cells, images and audio");
	withExamples(helpers, ["pi-codex helpers status", "See which helper Pi uses"]);
	withExamples(
		helpers
			.command("status", { isDefault: true })
			.description("Say where the helper is, and whether it runs and matches the extension")
			.option("--json", "print JSON")
			.action(async (options) => (await import("./maintain.ts")).helperStatus(options)),
		["pi-codex helpers status --json", "Exit with 1 unless it works"],
	);
	withExamples(
		helpers
			.command("install")
			.description("Install this binary as the helper, with the extension that matches it")
			.action(async () => (await import("./maintain.ts")).installHelpers()),
		["pi-codex helpers install", "Put back a missing or damaged helper"],
	);
}
