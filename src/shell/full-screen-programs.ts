/**
 * The programs that draw a whole screen. They need a capable terminal, while all others are told that the terminal is
 * dumb, so that they print plain lines.
 */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

// biome-ignore format: a plain list
const PROGRAMS = [
	"vi", "vim", "nvim", "view", "vimdiff", "nano", "pico", "emacs", "micro", "hx", "less", "top", "htop", "btop", "atop",
	"watch", "tig", "lazygit", "ncdu", "mc", "tmux", "dialog", "whiptail",
];
/** Debian's vim runs as `vim.basic` or `vim.tiny`. */
const NAME = String.raw`(?:${PROGRAMS.join("|")}|n?vim\.[a-z]+)`;
/** What stands before a program's name in a command: an operator, then wrappers, variables and a folder. */
const BEFORE_PROGRAM = String.raw`(?:^|[;&|(\n])\s*(?:(?:sudo|exec|env|\w+=(?:'[^']*'|"[^"]*"|[^\s'"]*))\s+)*(?:[^\s=]*/)?`;
const PROGRAM_NAME = new RegExp(`^${NAME}$`);
const PROGRAM_IN_COMMAND = new RegExp(String.raw`${BEFORE_PROGRAM}${NAME}(?![^\s;&|)])`);
const INTERACTIVE_BASH = new RegExp(String.raw`${BEFORE_PROGRAM}bash(?: +--?[a-z]+)*\s*$`);

export const isFullScreenProgram = (name: string) => PROGRAM_NAME.test(name);
export const startsFullScreenProgram = (command: string) => PROGRAM_IN_COMMAND.test(command);

/** The variables that give the full-screen programs of a command on a terminal a capable `TERM`. */
export function fullScreenVariables(command: string): Record<string, string> {
	if (startsFullScreenProgram(command)) return { TERM: "xterm" };
	if (!INTERACTIVE_BASH.test(command)) return {};
	// What will be typed into the shell is not known yet, so it inherits a function for each installed program.
	const folders = process.env.PATH?.split(delimiter) ?? [];
	const installed = PROGRAMS.filter((name) => folders.some((folder) => existsSync(join(folder, name))));
	return Object.fromEntries(
		installed.map((name) => [`BASH_FUNC_${name}%%`, `() { TERM=\${TERM/#dumb/xterm} command ${name} "$@"; }`]),
	);
}
