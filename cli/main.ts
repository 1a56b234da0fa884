/**
 * The `pi-codex` command. Each folder beside this file declares one command in `command.ts`, and loads the code that
 * runs it only when it is chosen. `ui/` has the prompts and output that they share.
 */
import { Command, CommanderError } from "commander";
import { explainError, UserError } from "../src/common/errors.ts";
import { inert } from "../src/common/text.ts";
import { VERSION } from "../src/common/version.ts";
import { addCompletionCommand } from "./completion/command.ts";
import { addConfigCommand } from "./config/command.ts";
import { addDoctorCommand } from "./doctor/command.ts";
import { addLogsCommand } from "./logs/command.ts";
import { addHelpersCommand, addSetupCommand, addUninstallCommand } from "./setup/command.ts";
import { Cancelled, isInteractive, printNote, UsageError, withExamples } from "./ui/terminal.ts";
import { addUsageCommand } from "./usage/command.ts";
import { addVoiceCommand } from "./voice/command.ts";

// Ink's colour library ignores NO_COLOR.
if (process.env.NO_COLOR) process.env.FORCE_COLOR = "0";

const COMMANDS = [
	addSetupCommand,
	addDoctorCommand,
	addConfigCommand,
	addUsageCommand,
	addLogsCommand,
	addVoiceCommand,
	addHelpersCommand,
	addCompletionCommand,
	addUninstallCommand,
];

const program = new Command("pi-codex")
	.description("Codex's tools and transport for GPT models in Pi. Alone on a terminal, it opens the home screen.")
	.version(VERSION)
	.configureOutput({ outputError: (text, write) => write(inert(text)) })
	.showHelpAfterError("Add --help for usage and examples.")
	.exitOverride();
withExamples(
	program,
	["pi-codex setup", "Install the extension, and test it"],
	["pi-codex help config", "Help and examples for one command"],
);
for (const add of COMMANDS) add(program);

try {
	if (process.argv.length > 2) await program.parseAsync();
	else if (isInteractive()) await (await import("./home/screen.tsx")).openHome(program);
	else program.outputHelp();
} catch (error) {
	if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
	else if (error instanceof Cancelled) process.exit(1);
	else {
		printNote(inert(explainError(error)));
		if (!(error instanceof UserError)) printNote("Mend that and try again. `pi-codex doctor` checks the installation.");
		process.exitCode = error instanceof UsageError ? 2 : 1;
	}
}
