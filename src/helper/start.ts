import { type ChildProcess, spawn } from "node:child_process";
import { whyNotStarted } from "../common/environment.ts";
import { createChannel, type Message, type Methods, type Peer } from "./channel.ts";

export const HELPER_FLAG = "--helper";
export type HelperName = "shell" | "image" | "cell" | "command" | "notebook" | "voice";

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
}

const STDERR_TAIL = 2_000;

/** Starts a helper process. It never shares the terminal, and keeps this process alive only while a call is pending. */
export function startHelper<Remote, Own extends Methods<Own> = object>(
	[program, ...args]: HelperCommand,
	name: HelperName,
	options: HelperOptions<Own> = {},
): Helper<Remote> {
	const child = spawn(program, [...args, HELPER_FLAG, name], {
		cwd: options.cwd,
		env: { ...process.env, ...options.env },
		stdio: ["ignore", "ignore", "pipe", "ipc"],
		serialization: "json",
		// Its own session, so that neither it nor its children can reach the user's terminal.
		detached: process.platform !== "win32",
		windowsHide: true,
	});
	// A failed send means the process is ending, which `ended` reports with the real cause.
	const channel = createChannel<Remote>((message) => child.send?.(message, () => {}), options.handlers ?? {});
	child.on("message", (message) => channel.receive(message as Message));

	let stderr = "";
	child.stderr?.setEncoding("utf8").on("data", (text: string) => {
		stderr = (stderr + text).slice(-STDERR_TAIL);
	});
	const ended = new Promise<Error>((resolve) => {
		child.on("error", (error) =>
			resolve(
				new Error(`The ${name} helper (${program}) could not start: ${whyNotStarted(error, program, options.cwd)}`),
			),
		);
		child.on("exit", (code, signal) =>
			// Its last words may still be in the pipe, which a grandchild can hold open for good.
			setTimeout(() => {
				const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
				resolve(new Error(`The ${name} helper ${how}${stderr.trim() && `: ${stderr.trim()}`}`));
				child.stderr?.destroy();
			}, 10),
		);
	});
	void ended.then(channel.close);

	const handles = [child, child.channel, child.stderr] as Partial<Pick<ChildProcess, "ref" | "unref">>[];
	const hold = (how: "ref" | "unref") => {
		for (const handle of handles) handle?.[how]?.();
	};
	hold("unref");
	// Bun counts ref() calls where Node does not, so overlapping calls share one.
	let calls = 0;

	return {
		process: child,
		ended,
		notify: channel.notify,
		call(method, ...callArgs) {
			if (calls++ === 0) hold("ref");
			return channel.call(method, ...callArgs).finally(() => --calls === 0 && hold("unref"));
		},
		stop: () => void (child.connected && child.disconnect()),
	};
}
