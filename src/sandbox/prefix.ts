/**
 * Which commands an approved prefix covers. Only a command that every shell reads as one program with fixed arguments
 * is covered. Anything doubtful is not, which costs the user one more question.
 */
import { basename } from "node:path";

/** Unquoted text, or a quoted string with nothing in it that some shell would expand or unescape. */
const PIECE = String.raw`[\p{L}\p{N}_@+=:,./-]|'[^'\\\p{C}\u2018-\u201f]*'|"[^"\\$\x60!\p{C}\u2018-\u201f]*"`;
const WORD = new RegExp(`(?:${PIECE})+`, "gu");
const SIMPLE_COMMAND = new RegExp(`^(?:${PIECE}|[ \\t])+$`, "u");
const MAX_COMMAND_LENGTH = 4096;

/** These programs run whatever follows them, so a prefix that starts with one would cover every command. */
const RUNS_ANY_COMMAND =
	/^((ba|z|da|a|k|c|tc|fi)?sh|pwsh|nu|env|sudo|doas|su|xargs|eval|exec|command|builtin|source|\.|trap|time|timeout|nohup|nice|setsid|stdbuf|watch|script|busybox|coproc|noglob|nocorrect|not|and|or|begin)$/;
/** An interpreter can run any code, unless the prefix also names its script or module. */
const INTERPRETER = /^(python[\d.]*|node|bun|deno|perl|ruby|php|lua|osascript|npx|bunx|uvx)$/;

/** The words of a simple command. Undefined for a compound one, and for redirections, expansions and assignments. */
export function simpleCommandWords(command: string): string[] | undefined {
	const line = command.replace(/^[ \t\n]+|[ \t\n]+$/g, "");
	if (command.length > MAX_COMMAND_LENGTH || !SIMPLE_COMMAND.test(line)) return undefined;
	const words = (line.match(WORD) ?? []).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
	return words[0]?.includes("=") ? undefined : words;
}

export function prefixCovers(prefix: readonly string[], command: string): boolean {
	const words = simpleCommandWords(command);
	return words !== undefined && prefix.length > 0 && prefix.every((word, index) => words[index] === word);
}

/** Whether a prefix says enough about what will run to be offered to the user. */
export function isNarrowPrefix([program = "", ...args]: readonly string[]): boolean {
	const name = basename(program);
	if (RUNS_ANY_COMMAND.test(name)) return false;
	return !INTERPRETER.test(name) || args.some((word) => !word.startsWith("-"));
}
