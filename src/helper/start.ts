/**
 * Helpers: the child processes that do what Pi's runtime cannot, or should not do in its own process.
 *
 * Pi's side finds the binary and calls `startHelper`, which runs `pi-codex --helper <name>`. There, native/main.ts loads
 * that helper, which calls `serve`. From then on each side calls the other's functions over the IPC channel. A helper
 * exits when the channel closes, so none outlives Pi.
 *
 * - start.ts: starts a helper and reports how it ended
 * - serve.ts: the helper's end of the channel
 * - connection.ts: carries the messages at Pi's end
 * - channel.ts: the calls and answers, which are the same at both ends
 * - locate.ts, bun.js: find the binary, or a Bun that can run the source
 * - builds.ts: keeps a running Pi's binary in place during an upgrade
 */
import { type ChildProcess, spawn } from "node:child_process";
import { whyNotStarted } from "../common/environment.ts";
import { createChannel, type Methods, type Peer } from "./channel.ts";
import { connectByIpc, connectByPipe, PIPE_AS_IPC } from "./connection.ts";

export const HELPER_FLAG = "--helper";
export type HelperName = "shell" | "image" | "cell" | "command" | "notebook" | "voice" | "sandbox";

/** The program and leading arguments that run the helper. */
export type HelperCommand = readonly [program: string, ...args: string[]];

export interface Helper<Remote> extends Peer<Remote> {
	readonly process: ChildProcess;
	/** Resolves with the cause once the process has ended, or could not start. Never rejects. */
	readonly ended: Promise<Error>;
	/** Asks the process to clean up and exit. */
	stop(): void;
}

export interface HelperOptions<Own> {
	/** What the helper may call in this process. */
	handlers?: Own;
	cwd?: string;
	/** Added to the inherited environment. */
	env?: Record<string, string>;
	/** It runs in the sandbox, so it may send anything. One that breaks the protocol is killed. */
	untrusted?: boolean;
}

/** How much of the end of a helper's stderr goes into the error that says why it ended. */
const STDERR_CHARACTERS = 2_000;

/** Starts a helper process. It never shares the terminal, and keeps this process alive only while a call is pending. */
export function startHelper<Remote, Own extends Methods<Own> = object>(
	[program, ...args]: HelperCommand,
	name: HelperName,
	options: HelperOptions<Own> = {},
): Helper<Remote> {
	const child = spawn(program, [...args, HELPER_FLAG, name], {
		cwd: options.cwd,
		env: { ...process.env, ...options.env, ...(options.untrusted && PIPE_AS_IPC) },
		stdio: ["ignore", "ignore", "pipe", options.untrusted ? "pipe" : "ipc"],
		serialization: "json",
		// The helper gets a process session of its own, so that neither it nor its children can reach the user's terminal.
		detached: process.platform !== "win32",
		windowsHide: true,
	});
	const channel = createChannel<Remote>((message) => connection.send(message), options.handlers ?? {});
	let fault: string | undefined;
	const connection = options.untrusted
		? connectByPipe(child, channel.receive, (what) => {
				fault ??= what;
				child.kill("SIGKILL");
			})
		: connectByIpc(child, channel.receive);

	let stderr = "";
	child.stderr?.setEncoding("utf8").on("data", (text: string) => {
		stderr = (stderr + text).slice(-STDERR_CHARACTERS);
	});
	const ended = new Promise<Error>((resolve) => {
		child.on("error", (error) =>
			resolve(
				new Error(`The ${name} helper (${program}) could not start: ${whyNotStarted(error, program, options.cwd)}`),
			),
		);
		child.on("exit", (code, signal) =>
			// The end of stderr may still be in the pipe. Waiting for `close` could hang, as a grandchild may hold it open.
			setTimeout(() => {
				const how = fault ?? (signal ? `was ended by ${signal}` : `exited with code ${code}`);
				resolve(new Error(`The ${name} helper ${how}${stderr.trim() && `: ${stderr.trim()}`}`));
				child.stderr?.destroy();
			}, 10),
		);
	});
	void ended.then(channel.close);

	const handles = [child, connection.handle, child.stderr] as Partial<Pick<ChildProcess, "ref" | "unref">>[];
	const keepAlive = (how: "ref" | "unref") => {
		for (const handle of handles) handle?.[how]?.();
	};
	keepAlive("unref");
	// Bun counts ref() calls where Node does not, so overlapping calls share one ref().
	let pendingCalls = 0;

	return {
		process: child,
		ended,
		notify: channel.notify,
		call(method, ...callArgs) {
			if (pendingCalls++ === 0) keepAlive("ref");
			return channel.call(method, ...callArgs).finally(() => --pendingCalls === 0 && keepAlive("unref"));
		},
		stop: connection.close,
	};
}
