/** `apply_patch` written as a shell command. */
import { realpathSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import { ifPresent } from "../common/files.ts";
import { resolveLikeShell } from "../patch/paths.ts";
import { patchHazard } from "./patch-hazard.ts";
import { parseCommands } from "./syntax.ts";

const PROGRAM = /^apply_?patch$/;
const PATH_LINE = /^(\s*)(\*\*\* (?:(Add|Delete|Update) File|Move to):\s*)(\S.*)$/s;

/** A patch with no command around it, or only the program's name or a Markdown fence before it. */
const BARE_PATCH =
	/^\s*(?:apply_?patch\s+)?(?=(?:(?:`{3,}|~{3,})[\w -]*\s+)?\*\*\* (?:Begin Patch|(?:Add|Delete|Update) File:))/;

/** Whether the command runs the `apply_patch` program somewhere, as far as its text shows. */
export function callsPatchProgram(command: string): boolean {
	return /(?:^|[\n;&|({'"]|\b(?:then|do|else))\s*apply_?patch(?![\w.-])/.test(command);
}

/**
 * The patch and folder of a command that is a bare patch, or `[cd folder &&] apply_patch <patch>` and nothing more.
 * Undefined too if taking off the command's quotes would damage the patch.
 */
export function patchInCommand(command: string): { patch: string; folder: string } | undefined {
	const beforeBarePatch = BARE_PATCH.exec(command)?.[0];
	if (beforeBarePatch !== undefined) return { patch: command.slice(beforeBarePatch.length), folder: "." };
	if (!/apply_?patch/.test(command)) return undefined;
	const commands = parseCommands(command) ?? [];
	const last = commands.pop();
	if (!last || commands.length > 1 || [last, ...commands].some((part) => part.expands || part.redirected))
		return undefined;

	const [program = "", ...args] = last.words;
	const [patch, ...others] = last.heredoc === undefined ? args : [last.heredoc, ...args];
	if (!PROGRAM.test(program) || patch === undefined || others.length > 0) return undefined;
	if (patchHazard(command, "pi-codex")) return undefined;
	if (!commands[0]) return { patch, folder: "." };
	const [cd, folder = "-", ...rest] = commands[0].words;
	return cd === "cd" && !folder.startsWith("-") && rest.length === 0 && last.after === "&&"
		? { patch, folder }
		: undefined;
}

/** Respells a patch that was written in `folder`, so that it names the same files from `root`. */
export function rebasePatch(patch: string, folder: string, root: string): string {
	const [from, to] = [realpathSync(folder), ifPresent(() => realpathSync(root))];
	if (from === to) return patch;
	let inUpdate = false;
	const lines = patch.split("\n").map((line) => {
		const [, indent, label, verb, spelled] = PATH_LINE.exec(line) ?? [];
		// Inside an update, an indented line that looks like a header is a line of context.
		if (!spelled || (indent && inUpdate)) return line;
		if (verb) inUpdate = verb === "Update";
		const path = resolveLikeShell(from, spelled.trimEnd());
		const inside = to === undefined ? "" : relative(to, path);
		return `${label}${inside === "" || /^(\.\.|\s)/.test(inside) || isAbsolute(spelled) ? path : inside}`;
	});
	return lines.join("\n");
}
