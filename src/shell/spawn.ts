/** What the engine needs to start a process, and a spawner with plain pipes that works on every runtime and system. */
import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { constants } from "node:os";
import { pathErrorMessage, UserError } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import type { TerminalMode } from "./terminal-mode.ts";

export const INTERRUPT = "\x03";

export interface Launch {
	/** The command as the model wrote it, cut short if it is long. */
	command: string;
	argv: [program: string, ...args: string[]];
	cwd: string;
	env: Record<string, string | undefined>;
	tty: boolean;
	/** The script, for a shell that takes it on standard input. */
	script?: string;
	/** On Windows, the arguments are joined as they are, with no quoting. */
	verbatimArguments?: boolean;
	/** The command names `apply_patch`, and must not run without that program. */
	usesPatchProgram?: boolean;
	/** The command only prints files, so its control characters are their content. */
	printsFiles?: boolean;
	/** Some of its output may come from files, so the result must say when control characters were left out. */
	mayPrintFiles?: boolean;
	/** The command starts a program such as `vim` or `top` on its terminal. */
	fullScreen?: boolean;
}

export interface ChildEvents {
	/** The bytes are valid during the call only. */
	data(bytes: Uint8Array): void;
	/** Nothing holds the output open any more. */
	end(): void;
	exit(code: number): void;
}

/** A process that leads a session of its own, away from Pi's terminal. */
export interface Child {
	pid: number;
	terminal?: {
		write(text: string): void;
		mode(): TerminalMode;
	};
}

/** Starts a process or throws. Node learns only later why a start failed, so a spawner may return that as a rejection. */
export type Spawner = (launch: Launch, events: ChildEvents) => Child | Promise<never>;

/** Throws unless a command can start in this folder. */
export function checkWorkdir(path: string): void {
	let problem: string;
	try {
		const found = ifPresent(() => statSync(path));
		if (found?.isDirectory()) return;
		problem = found ? "is a file" : "does not exist";
	} catch (error) {
		problem = `cannot be opened: ${pathErrorMessage(error)}`;
	}
	const cause = `the working directory ${path} ${problem}`;
	throw new UserError(cause, "give a folder that exists as workdir");
}

export function exitCodeOf(code: number | null, signal: NodeJS.Signals | number | null): number {
	return code ?? 128 + (typeof signal === "string" ? constants.signals[signal] : (signal ?? 0));
}

/** Only one shared descriptor keeps stdout and stderr in order, and Node cannot make one, so `sh` does. */
const MERGE_STREAMS = ["/bin/sh", "-c", 'exec "$@" 2>&1', "sh"] as const;

export const spawnPiped: Spawner = ({ argv, cwd, env, script, verbatimArguments }, events) => {
	const windows = process.platform === "win32";
	const [program, ...args] = windows ? argv : [...MERGE_STREAMS, ...argv];
	const child = spawn(program, args, {
		cwd,
		env,
		stdio: [script === undefined ? "ignore" : "pipe", "pipe", windows ? "pipe" : "ignore"],
		detached: !windows,
		windowsHide: true,
		windowsVerbatimArguments: verbatimArguments,
	});
	if (child.pid === undefined) return new Promise((_, reject) => child.on("error", reject));
	child.stdin?.on("error", () => {}).end(script);
	for (const stream of [child.stdout, child.stderr])
		stream?.on("data", (bytes) => events.data(bytes)).on("error", () => {});
	child.on("exit", (code, signal) => {
		events.exit(exitCodeOf(code, signal));
		// What a background child still holds must not keep this process alive.
		for (const stream of [child.stdout, child.stderr]) (stream as { unref?(): void } | null)?.unref?.();
	});
	child.on("close", () => events.end());
	return { pid: child.pid };
};
