/**
 * Runs git on a private repository, with the project as its work tree. The model can write to the project, and this git
 * runs outside any sandbox, so nothing in the project may make it start a program:
 *
 * - It reads no configuration but the private repository's own, so there is no hook, filter, monitor or pager to run.
 * - The private `info/attributes` outranks every `.gitattributes`, and turns off all conversion.
 * - Only plumbing commands are used, and none of them enters a nested repository.
 * - The program is looked up outside the project and the temporary folder, and gets none of Pi's environment.
 */
import { spawn } from "node:child_process";
import { mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { makePrivateDir } from "../common/files.ts";
import { findSystemProgram } from "../sandbox/programs.ts";
import { SnapshotsUnavailable } from "./limits.ts";

const TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 128 * 2 ** 20;
const NO_CONVERSION = "* -text -eol -crlf -filter -ident -working-tree-encoding\n";

export interface GitOptions {
	input?: string;
	env?: Record<string, string | undefined>;
	/** An exit code other than 0 that is an answer rather than a failure. */
	alsoAccept?: number;
}

export function findGit(project: string): string {
	const program = findSystemProgram(process.platform === "win32" ? "git.exe" : "git", [
		project,
		realpathSync.native(tmpdir()),
	]);
	if (!program) throw new SnapshotsUnavailable("git is not installed");
	return program;
}

export class PrivateGit {
	/** The folder that git's paths are relative to. */
	workTree: string;
	readonly #program: string;
	readonly #gitDir: string;
	readonly #signal: AbortSignal;

	constructor(program: string, gitDir: string, workTree: string, signal: AbortSignal) {
		this.#program = program;
		this.#gitDir = gitDir;
		this.workTree = workTree;
		this.#signal = signal;
	}

	async init(): Promise<void> {
		makePrivateDir(this.#gitDir);
		await this.run(["init", "--quiet", "--bare", "--template=", "--shared=0600"], {
			env: { GIT_WORK_TREE: undefined },
		});
		mkdirSync(join(this.#gitDir, "info"), { recursive: true, mode: 0o700 });
		writeFileSync(join(this.#gitDir, "info", "attributes"), NO_CONVERSION, { mode: 0o600 });
	}

	/** Whether `update-index` can write many files into one pack. Before 2.37 it would make a pack for each. */
	async packsInBulk(): Promise<boolean> {
		const [, major = 0, minor = 0] = /(\d+)\.(\d+)/.exec(await this.text(["version"]))?.map(Number) ?? [];
		return major > 2 || minor >= 37;
	}

	/** The file with the user's own ignore patterns. This is the one call that reads their configuration. */
	async globalIgnoreFile(): Promise<string> {
		const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
		const env = { HOME: homedir(), XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL };
		const query = ["config", "--global", "--includes", "--path", "core.excludesFile"];
		// A broken configuration must not cost the user their undo.
		const configured = await this.text(query, { env, alsoAccept: 1 }).catch(() => "");
		return configured || join(XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
	}

	async text(args: string[], options?: GitOptions): Promise<string> {
		return (await this.run(args, options)).toString().trim();
	}

	/** The fields of output that was asked for with `-z`. */
	async fields(args: string[], options?: GitOptions): Promise<string[]> {
		return (await this.run(args, options)).toString().split("\0").slice(0, -1);
	}

	run(args: string[], { input, env, alsoAccept }: GitOptions = {}): Promise<Buffer> {
		this.#signal.throwIfAborted();
		const child = spawn(this.#program, args, {
			cwd: this.workTree,
			windowsHide: true,
			env: {
				SystemRoot: process.env.SystemRoot,
				HOME: this.#gitDir,
				GIT_DIR: this.#gitDir,
				GIT_WORK_TREE: this.workTree,
				GIT_CONFIG_NOSYSTEM: "1",
				GIT_ATTR_NOSYSTEM: "1",
				GIT_DEFAULT_HASH: "sha1",
				...env,
			},
		});
		const stop = () => void child.kill();
		const timer = setTimeout(stop, TIMEOUT_MS);
		this.#signal.addEventListener("abort", stop);
		const chunks: Buffer[] = [];
		let [size, complaint] = [0, ""];
		return new Promise<Buffer>((resolve, reject) => {
			child.on("error", reject).on("close", (code) => {
				if (code === 0 || code === alsoAccept) resolve(Buffer.concat(chunks));
				else if (size > MAX_OUTPUT_BYTES) reject(new SnapshotsUnavailable("the folder has too many files"));
				else reject(new Error(`git failed: ${complaint.trim().split("\n").at(-1) || "it was stopped"}`));
			});
			child.stdout.on("data", (chunk: Buffer) => {
				size += chunk.length;
				if (size > MAX_OUTPUT_BYTES) stop();
				else chunks.push(chunk);
			});
			child.stderr.on("data", (chunk: Buffer) => {
				complaint = (complaint + chunk).slice(-1_000);
			});
			// If git leaves before it has read its input, its exit code tells why.
			child.stdin.on("error", () => {}).end(input);
		}).finally(() => {
			clearTimeout(timer);
			this.#signal.removeEventListener("abort", stop);
		});
	}
}

/** Input for a command that was given `-z`. */
export function nulSeparated(fields: string[]): string {
	return fields.map((field) => `${field}\0`).join("");
}
