/**
 * Finds the errors of a command that only reads, searches or lists files. Its exit code is that of its last step, so
 * `cat missing | head` exits with 0.
 */
import { parseCommands } from "./syntax.ts";

/** `cat: a.txt: No such file or directory`, also with the program's folder or the shell's name and line before it. */
const COMPLAINT = /^(?:\S*sh(?:\.exe)?: (?:line )?(?:\d+: )?|zsh:)?(?:\S*\/)?([\w-]+)(?::\d+)?: (.+)/;
/** Tells a program's complaint from a line of a file, such as `head: main`. */
const REASON = /: \S|\b(not found|cannot|can't|invalid|illegal|unknown|unrecognized|unmatched|missing|error)\b/i;
const HARMLESS = /binary file matches|^warning:|write error|broken pipe/i;
/** How the programs that do not begin with their name report an error. */
const OWN_WORDING = new Map([
	["git", /^fatal: /],
	["fd", /^\[fd error\]/],
	["bat", /^\[bat error\]/],
]);

/** The lines of `output` in which a step of `command` reports an error. None for one step, whose exit code tells. */
export function readErrors(command: string, output: string): string[] {
	const programs = (parseCommands(command) || []).map(({ words }) => words[0] ?? "");
	if (programs.length < 2) return [];
	return output.split(/\r?\n/).filter((line) => {
		const [, speaker = "", message = ""] = COMPLAINT.exec(line.slice(0, 500)) ?? [];
		if (programs.includes(speaker)) return REASON.test(message) && !HARMLESS.test(message);
		return programs.some((program) => OWN_WORDING.get(program)?.test(line));
	});
}
