import type { Command } from "commander";
import { withExamples } from "../ui/terminal.ts";

const reading = () => import("./read.ts");
const writing = () => import("./write.ts");

export function addConfigCommand(program: Command): void {
	const config = program
		.command("config")
		.description("Edit, read and migrate the settings")
		.option("--project", "use this folder's .pi/pi-codex-conversion.json")
		.configureHelp({ showGlobalOptions: true });
	withExamples(
		config,
		["pi-codex config", "Open the editor"],
		["pi-codex config --project", "Open it on this project's file"],
	);

	function add(usage: string, description: string, ...examples: [string, string][]): Command {
		return withExamples(config.command(usage, { isDefault: usage === "edit" }).description(description), ...examples);
	}
	const options = (command: Command) => command.optsWithGlobals();

	add("edit", "Open the editor; in a pipe, the same as show", ["pi-codex config edit", "The same as pi-codex config"])
		.argument("[tab]", "general, context, tools, openai, display or voice")
		.action(async (tab, _own, command) =>
			(await writing()).edit(
				tab,
				config.commands.map((each) => each.name()),
				options(command),
			),
		);
	add(
		"show",
		"Print the settings in force, in the shape of the file",
		["pi-codex config show --origin", "See which file or variable set each one"],
		["pi-codex config show --json", "For scripts"],
	)
		.option("--json", "print JSON")
		.option("--origin", "add where each value came from")
		.action(async (_own, command) => (await reading()).show(options(command)));
	add("get <key>", "Print one setting, or one section", [
		"pi-codex config get openai.verbosity",
		"Prints low, medium or high",
	])
		.option("--json", "print JSON")
		.action(async (key, _own, command) => (await reading()).get(key, options(command)));
	add(
		"set <key> <value>",
		"Change one setting",
		["pi-codex config set executionMode code", "Turn on Code Mode"],
		["pi-codex config set scope.additionalProviders gateway,proxy", "A list"],
		["pi-codex config set --project openai.fast true", "For this project only"],
	).action(async (key, value, _own, command) => (await writing()).set(key, value, options(command)));
	add("unset <key>", "Remove one setting from the file", [
		"pi-codex config unset openai.fast",
		"Back to the default",
	]).action(async (key, _own, command) => (await writing()).unset(key, options(command)));
	add(
		"allow",
		"Allow what this folder's .pi files ask for beyond your own settings",
		["pi-codex config allow --dry-run", "Only list it"],
		["pi-codex config allow", "Say yes to that list"],
	)
		.option("--dry-run", "list it and allow nothing")
		.action(async (own) => (await writing()).allow(own));
	add("path", "Print the path of the settings file", ['$EDITOR "$(pi-codex config path)"', "Edit it by hand"])
		.option("--json", "print JSON")
		.action(async (_own, command) => (await reading()).path(options(command)));
	add("schema", "Print a JSON Schema of the settings file", [
		"pi-codex config schema > ~/.pi/agent/pi-codex.schema.json",
		'Then add "$schema": "./pi-codex.schema.json" to the settings file',
	])
		.option("--json", "accepted; the output is always JSON")
		.action(async () => (await reading()).schema());
	add(
		"migrate",
		"Upgrade older settings, and import pi-codex-minimal-tools' files",
		["pi-codex config migrate --dry-run", "Only show the diff"],
		["pi-codex config migrate --yes", "Write it, keeping a backup"],
	)
		.option("--dry-run", "show the diff and write nothing")
		.option("-y, --yes", "do not ask first")
		.action(async (_own, command) => (await import("./migrate.ts")).migrate(options(command)));
}
