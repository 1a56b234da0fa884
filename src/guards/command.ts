/** A shell command as Pi's `bash`, and as `read` for each file that it plainly reads. */

import { globSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { expandHome, nativePath } from "../common/paths.ts";
import { quotedIfNeeded } from "../common/quote.ts";
import { filesRead } from "../shell/files-read.ts";
import { patchInCommand } from "../shell/patch-command.ts";
import { cannotApplyRewrite, type Equivalent, readEquivalent } from "./equivalent.ts";

const POSIX_SHELL = /^(ba|z|da|k|a)?sh(\.exe)?$/i;

export function commandEquivalents(input: Record<string, unknown>, cwd: string): Equivalent[] {
	const [cmd, shell] = [String(input.cmd), String(input.shell ?? "")];
	// The shell tool passes such a command to `apply_patch`, where the guards see each file.
	if (patchInCommand(cmd)) return [];
	// A guard would misread another language as bash, so it sees the program that is given the text.
	const foreign = shell !== "" && !POSIX_SHELL.test(basename(shell));
	const folder = resolve(cwd, nativePath(expandHome(String(input.workdir ?? ""))));
	return bashEquivalents(
		foreign ? `${quotedIfNeeded(shell)} -c ${quotedIfNeeded(cmd)}` : cmd,
		folder,
		cwd,
		(rewritten, cd) => {
			// Inside a wrapper the `cd` must stay, since the wrapper may start in a folder of its own.
			input.cmd = rewritten.startsWith(cd) ? rewritten.slice(cd.length) : rewritten;
			if (foreign) delete input.shell;
		},
	);
}

/** Pi's `bash` has no argument for a folder, so one other than `cwd` is shown as a leading `cd`. */
export function bashEquivalents(
	command: string,
	folder: string,
	cwd: string,
	rewrite: (command: string, cd: string) => void,
): Equivalent[] {
	const cd = folder === cwd ? "" : `cd ${quotedIfNeeded(folder)} && `;
	const input = { command: cd + command };
	const bash: Equivalent = { toolName: "bash", input, applyRewrite: () => rewrite(input.command, cd) };
	const paths = filesRead(command, folder === cwd ? "" : folder).flatMap((word) => filesNamedBy(word, cwd));
	const onlyReadsOneFile = paths.length === 1 && !/[;&|\n]/.test(command.trim());
	const reads = paths.map((path) => ({
		...readEquivalent(path, (rewritten) => {
			if (resolve(cwd, rewritten) !== resolve(cwd, path)) throw cannotApplyRewrite(`the path ${path}`);
		}),
		coveredBy: (question: string) => onlyReadsOneFile || question.split(/[\s/\\"'`;|&?]+/).includes(basename(path)),
	}));
	return [bash, ...reads];
}

/** The existing files that the shell makes of a word, with `~`, `$HOME` and patterns expanded. */
function filesNamedBy(word: string, cwd: string): string[] {
	const path = nativePath(expandHome(word.replace(/^\$(HOME\b|\{HOME\})/, "~")));
	const isFile = (each: string) => {
		try {
			return statSync(resolve(cwd, each)).isFile();
		} catch {
			return false;
		}
	};
	if (isFile(path)) return [path];
	// Without `globstar`, a shell reads `**` as `*`, and walking a whole tree here would be slow.
	return /[*?[{]/.test(path) ? globSync(path.replace(/\*+/g, "*"), { cwd }).filter(isFile) : [];
}
