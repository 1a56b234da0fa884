/** `apply_patch` written as a shell command. */
import { realpathSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { parseCommands } from "./syntax.ts";

const PROGRAM = /^apply_?patch$/;
const PATH_LINE = /^(\s*)(\*\*\* (?:(Add|Delete|Update) File|Move to):\s*)(\S.*)$/s;

/** The patch and folder of a command that is `[cd folder &&] apply_patch <patch>` and nothing more. */
export function patchInCommand(command: string): { patch: string; folder: string } | undefined {
	if (!/apply_?patch/.test(command)) return undefined;
	const commands = parseCommands(command) ?? [];
	const last = commands.pop();
	if (!last || commands.length > 1 || [last, ...commands].some((part) => part.expands || part.redirected))
		return undefined;

	const [program = "", ...args] = last.words;
	const [patch, ...others] = last.heredoc === undefined ? args : [last.heredoc, ...args];
	if (!PROGRAM.test(program) || patch === undefined || others.length > 0) return undefined;
	if (!commands[0]) return { patch, folder: "." };
	const [cd, folder = "-", ...rest] = commands[0].words;
	return cd === "cd" && !folder.startsWith("-") && rest.length === 0 && last.after === "&&"
		? { patch, folder }
		: undefined;
}

/** Respells a patch that was written in `folder`, so that it names the same files from `root`. */
export function rebasePatch(patch: string, folder: string, root: string): string {
	const [from, to] = [realpathSync(folder), realpathSync(root)];
	if (from === to) return patch;
	let inUpdate = false;
	const lines = patch.split("\n").map((line) => {
		const [, indent, label, verb, spelled] = PATH_LINE.exec(line) ?? [];
		// In an update, a header behind a space is a line of context.
		if (!spelled || (indent && inUpdate)) return line;
		if (verb) inUpdate = verb === "Update";
		const path = resolve(from, spelled.trimEnd());
		const inside = relative(to, path);
		return `${label}${inside === "" || /^(\.\.|\s)/.test(inside) || isAbsolute(spelled) ? path : inside}`;
	});
	return lines.join("\n");
}
