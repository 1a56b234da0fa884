/** Output, errors and help that every command shares. Nothing here loads Ink. */
import { isatty } from "node:tty";
import type { Command } from "commander";
import { UserError } from "../../src/common/errors.ts";
import { inert } from "../../src/common/text.ts";

/** The command line itself is wrong. Exits with 2 instead of 1. */
export class UsageError extends UserError {}

export const noTerminalToAsk = (question: string) =>
	new UsageError(`No terminal to ask on: ${question}`, "Add --yes to agree.");

/** The person pressed Ctrl+C or Escape. Exits with 1 and says nothing. */
export class Cancelled extends Error {}

/** Whether a person is there to see a screen and answer it. A pipe gets plain text and is never prompted. */
export function isInteractive(): boolean {
	// Touching `process.stdout` would load the stream classes, which takes longer than most commands.
	return isatty(1) && isatty(0) && process.env.TERM !== "dumb";
}

export function printJson(value: unknown): void {
	console.log(JSON.stringify(value, null, 2));
}

/** Writes a line to stdout that may hold names and values from files. */
export function printLine(text: string): void {
	console.log(inert(text));
}

/** Writes a line to stderr. Bun's `console.error` would paint it red. */
export function printNote(text: string): void {
	process.stderr.write(`${text}\n`);
}

/** Ends a command's help with examples, each a command line and what it does. */
export function withExamples(command: Command, ...examples: [line: string, purpose: string][]): Command {
	const lines = examples.map(([line, purpose]) => `  # ${purpose}\n  ${line}`);
	return command.addHelpText("after", `\nExamples:\n${lines.join("\n")}`);
}
