/** The programs that we add to a command's environment: `apply_patch`, and an editor that fails at once. */

import { existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { errorMessage, UserError } from "../common/errors.ts";
import { makePrivateDir, renameWithRetry } from "../common/files.ts";
import { singleQuoted } from "../common/quote.ts";
import APPLY_PATCH from "./apply-patch.sh" with { type: "text" };
import { pathVariable, SAVED_PATH_VARIABLE } from "./command.ts";
import NO_EDITOR from "./no-editor.sh" with { type: "text" };
import { answerPatchRequests, type PatchHandler } from "./patch-requests.ts";
import type { Launch } from "./spawn.ts";

/** Tells the `apply_patch` program which command it belongs to. */
const COMMAND_VARIABLE = "PI_CODEX_COMMAND";
const NO_EDITOR_NAME = "pi-codex-no-editor";
// biome-ignore format: a plain list
const INTERACTIVE_EDITORS = [
	"vi", "[gmn]?vim([.][a-z]+)?", "nano", "pico", "emacs(client)?", "micro", "hx", "helix", "kak", "joe", "mcedit", "ed",
	"(sensible-)?editor", "code(-insiders)?", "codium", "cursor", "zed", "subl", "mate", "bbedit", "gedit", "kate", "idea",
	"notepad[+]*", NO_EDITOR_NAME,
];
/** The folder before a program's name. Only one that is quoted or absolute can hold spaces. */
const FOLDER = String.raw`[^ =]*[/\\]|[^a-zA-Z][^=]*[/\\]`;
/** A command that opens one of `INTERACTIVE_EDITORS` and waits for a person. `grep -E` reads this pattern too. */
const INTERACTIVE_EDITOR = `^(${FOLDER})?(${INTERACTIVE_EDITORS.join("|")})([.]exe)?([^a-zA-Z0-9_./-]|$)`;

export class AddedPrograms {
	readonly #dir: string;
	readonly #applyPatch: PatchHandler;
	#stopAnswering: (() => void) | undefined;

	constructor(tempDir: string, applyPatch: PatchHandler) {
		this.#dir = join(tempDir, "bin");
		this.#applyPatch = applyPatch;
	}

	/** The environment of command `id`, with the programs in it. Throws if it needs one that cannot be written. */
	addTo(id: number, launch: Launch): Launch["env"] {
		try {
			this.#install();
		} catch (error) {
			// Other commands must still run, since one of them may be what frees the disk.
			if (!launch.usesPatchProgram) return launch.env;
			const cause = `the apply_patch program could not be written to ${this.#dir} (${errorMessage(error)})`;
			throw new UserError(cause, "nothing was run. Send the patch to the apply_patch tool, or alone in a command");
		}
		const name = pathVariable(launch.env);
		const path = launch.env[name] + delimiter + this.#dir;
		const editors = launch.tty ? {} : this.#editorVariables(launch.env);
		return { ...launch.env, ...editors, [name]: path, [SAVED_PATH_VARIABLE]: path, [COMMAND_VARIABLE]: String(id) };
	}

	close(): void {
		this.#stopAnswering?.();
	}

	/** Replaces the editors that would wait for a person. Others, such as `true` or a script, are kept. */
	#editorVariables(env: Launch["env"]): Launch["env"] {
		const program = join(this.#dir, NO_EDITOR_NAME);
		const waitsForPerson = (name: string) => new RegExp(INTERACTIVE_EDITOR).test(env[name] ?? "");
		const variables: Launch["env"] = {};
		if (!env.GIT_EDITOR || waitsForPerson("GIT_EDITOR")) variables.GIT_EDITOR = `sh ${singleQuoted(program)} --git`;
		// Only git can run a shell script on Windows.
		if (process.platform === "win32") return variables;
		for (const name of ["EDITOR", "VISUAL"]) if (waitsForPerson(name)) variables[name] = program;
		return variables;
	}

	/** A command may have emptied the temporary folder, so this is checked before each one. */
	#install(): void {
		if (existsSync(join(this.#dir, "apply_patch"))) return;
		this.close();
		makePrivateDir(this.#dir);
		// The watch comes first: if the system refuses one, no program must be installed, or it would wait for ever.
		this.#stopAnswering = answerPatchRequests(this.#dir, this.#applyPatch);
		const noEditor = NO_EDITOR.replace("@INTERACTIVE_EDITOR@", () => INTERACTIVE_EDITOR);
		const scripts = { [NO_EDITOR_NAME]: noEditor, applypatch: APPLY_PATCH, apply_patch: APPLY_PATCH };
		for (const [name, script] of Object.entries(scripts)) {
			// A full disk leaves an empty or partial script, which could exit with 0. So it gets its name only once it is written.
			const draft = join(this.#dir, "unfinished");
			writeFileSync(draft, script, { mode: 0o700 });
			renameWithRetry(draft, join(this.#dir, name));
		}
	}
}
