import { Command, CommanderError } from "commander";
import { explainError } from "../src/common/errors.ts";
import { inert } from "../src/common/text.ts";
import { VERSION } from "../src/common/version.ts";
import { addLogsCommand } from "./logs/command.ts";
import { Cancelled, printNote, UsageError } from "./ui/terminal.ts";
import { addUsageCommand } from "./usage/command.ts";
import { addVoiceCommand } from "./voice/command.ts";

// Ink's colour library knows only this spelling.
if (process.env.NO_COLOR) process.env.FORCE_COLOR = "0";

const program = new Command("pi-codex")
	.description("Set up, check and explain pi-codex.")
	.version(VERSION)
	.exitOverride();
for (const add of [addUsageCommand, addLogsCommand, addVoiceCommand]) add(program);

try {
	await program.parseAsync();
} catch (error) {
	if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
	else {
		if (!(error instanceof Cancelled)) printNote(inert(explainError(error)));
		process.exitCode = error instanceof UsageError ? 2 : 1;
	}
}
