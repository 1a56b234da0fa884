/** Programs and files of the machine that we install on. */

import {
	chmodSync,
	constants,
	copyFileSync,
	linkSync,
	lstatSync,
	mkdirSync,
	readdirSync,
	realpathSync,
	rmdirSync,
	rmSync,
	statSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, sep } from "node:path";
import { isRunning, whyNotStarted } from "../common/environment.ts";
import { ifPresent, renameWithRetry, writeAtomic } from "../common/files.ts";

/** This machine as a build target, such as `linux-x64-musl`. */
export function hostTarget(): string {
	const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
	const musl = process.platform === "linux" && !header.glibcVersionRuntime;
	return `${process.platform}-${process.arch}${musl ? "-musl" : ""}`;
}

export const binDir = () => join(homedir(), ".local", "bin");

export const thisSystem = () => ({ platform: process.platform, home: homedir() });

export const realPath = (path: string) => ifPresent(() => realpathSync(path)) ?? path;

/** The result of a read, or undefined if it fails for any reason. Pi too skips an extension that it cannot open. */
export function ifReadable<T>(read: () => T): T | undefined {
	try {
		return read();
	} catch {
		return undefined;
	}
}

export const isFile = (path: string) => ifReadable(() => statSync(path))?.isFile() === true;

export const isInside = (path: string, dir: string) => realPath(path).startsWith(realPath(dir) + sep);

/** A folder and those above it, nearest first. */
export function ancestors(dir: string): string[] {
	return dirname(dir) === dir ? [dir] : [dir, ...ancestors(dirname(dir))];
}

/** A path for a message, with `~` for the home folder. */
export const displayPath = (path: string) =>
	path.startsWith(homedir() + sep) ? `~${path.slice(homedir().length)}` : path;

export interface ProgramResult {
	/** What the program printed. Set only when it succeeded. */
	output?: string;
	/** Why the program failed, in one line. */
	fault?: string;
}

/** Runs a program to its end. Never throws. */
export async function runProgram(
	argv: readonly string[],
	{ timeout = 60_000, cwd, env }: { timeout?: number; cwd?: string; env?: Record<string, string> } = {},
): Promise<ProgramResult> {
	try {
		const child = Bun.spawn([...argv], { cwd, env: { ...process.env, ...env }, timeout, stderr: "pipe" });
		const stop = () => child.kill();
		process.once("exit", stop);
		const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
		process.off("exit", stop);
		if (code === 0) return { output: (stdout || stderr).trim() };
		const lines = stderr.trim().split("\n");
		const cause = lines.find((line) => /^\w*error\b/i.test(line)) ?? lines.at(-1);
		return { fault: cause?.trim() || (child.signalCode ? `ended by ${child.signalCode}` : `exit code ${code}`) };
	} catch (error) {
		return { fault: whyNotStarted(error, argv[0] ?? "", cwd) };
	}
}

export function writeScript(path: string, text: string): void {
	// `writeAtomic` would make a missing folder private, which a bin folder is not.
	mkdirSync(dirname(path), { recursive: true });
	writeAtomic(path, text, 0o755);
}

/**
 * Puts a program at `to` in one step. With `share`, it is a hard link where the disk allows one. That is only safe for
 * a file that nobody writes over, as `cp` and `curl -o` do to a download.
 */
export function placeProgram(from: string, to: string, { share = false } = {}): void {
	mkdirSync(dirname(to), { recursive: true });
	// A copy that was killed midway leaves a large draft.
	for (const name of readdirSync(dirname(to))) {
		const [, program, pid] = /^(.+)\.(\d+)\.tmp$/.exec(name) ?? [];
		if (program === basename(to) && !isRunning(Number(pid))) rmSync(join(dirname(to), name), { force: true });
	}
	const draft = `${to}.${process.pid}.tmp`;
	try {
		if (!share || !tryLink(from, draft)) {
			copyFileSync(from, draft, constants.COPYFILE_FICLONE);
			chmodSync(draft, 0o755);
		}
		renameWithRetry(draft, to);
	} finally {
		rmSync(draft, { force: true });
	}
}

/** A link fails across disks, and to a file of another user. */
function tryLink(from: string, to: string): boolean {
	try {
		linkSync(from, to);
		return true;
	} catch {
		return false;
	}
}

export function removeIfEmpty(dir: string): void {
	if (ifPresent(() => readdirSync(dir))?.length === 0 && !lstatSync(dir).isSymbolicLink()) rmdirSync(dir);
}
