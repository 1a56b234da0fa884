/** The ways to start a process that only Bun has. */
import { dlopen } from "bun:ffi";
import { closeSync } from "node:fs";
import { lazy } from "../../src/common/values.ts";
import { TERMINAL } from "../../src/shell/page.ts";
import { type ChildEvents, exitCodeOf, type Launch, type Spawner, spawnPiped } from "../../src/shell/spawn.ts";
import { splitLongLines, terminalMode } from "../../src/shell/terminal-mode.ts";
import { createQuestionAnswerer } from "./questions.ts";
import SESSION_LEADER from "./session-leader.sh" with { type: "text" };

const [O_CLOEXEC, O_NONBLOCK, F_SETFL, F_SETPIPE_SZ] = [0x80000, 0x800, 4, 1031];
const LARGE_PIPE = 1024 * 1024;

/** The C library's calls for making a pipe. musl's loader accepts glibc's file name too. */
const libc = lazy(() => {
	try {
		if (process.platform !== "linux") return undefined;
		return dlopen("libc.so.6", {
			pipe2: { args: ["ptr", "i32"], returns: "i32" },
			fcntl: { args: ["i32", "i32", "i32"], returns: "i32" },
		}).symbols;
	} catch {
		return undefined;
	}
});

export const spawnNative: Spawner = (launch, events) =>
	launch.tty ? spawnOnTerminal(launch, events) : (spawnOnPipe(launch, events) ?? spawnPiped(launch, events));

function spawnOptions({ cwd, env, verbatimArguments }: Launch, events: ChildEvents) {
	const onExit = (child: Bun.Subprocess) => events.exit(exitCodeOf(child.exitCode, child.signalCode));
	return { cwd, env, onExit, windowsHide: true, windowsVerbatimArguments: verbatimArguments };
}

function spawnOnTerminal(launch: Launch, events: ChildEvents) {
	if (launch.script !== undefined) throw new Error("this shell cannot run on a terminal; rerun with tty=false");
	const answer = createQuestionAnswerer();
	const { pid, terminal } = Bun.spawn(underSessionLeader(launch), {
		...spawnOptions(launch, events),
		terminal: {
			...TERMINAL,
			data(open, bytes) {
				const reply = answer(bytes);
				// A program that really asks turns line editing off first. Otherwise the question is only part of a printed file.
				if (reply && !open.closed && !terminalMode(open.localFlags).editsLines) open.write(reply);
				events.data(bytes);
			},
			exit(ended) {
				events.end();
				ended.close();
			},
		},
	});
	return {
		pid,
		terminal: terminal && {
			write(text: string) {
				if (!terminal.closed) terminal.write(splitLongLines(text, terminalMode(terminal.localFlags)));
			},
			mode: () => terminalMode(terminal.localFlags),
		},
	};
}

/**
 * When a terminal's first process exits, the system sends SIGHUP to the foreground process group, which holds any `job &`
 * of a shell without job control. So the first process is a shell that runs the command in a group of its own, and
 * takes the foreground back before it exits.
 */
function underSessionLeader({ argv, env, cwd }: Launch): string[] {
	if (process.platform === "win32") return argv;
	if (!Bun.which(argv[0], { PATH: env.PATH, cwd })) throw Object.assign(new Error("not found"), { code: "ENOENT" });
	// dash would drop exported functions from the environment. With -p, bash passes it on and runs no start-up file.
	const bash = Bun.which("bash");
	return [...(bash ? [bash, "-p"] : ["/bin/sh"]), "-m", "-c", SESSION_LEADER.replace(/^#.*\n/gm, ""), "sh", ...argv];
}

/**
 * Node and Bun connect a child through sockets, and on Linux `> /dev/stderr` fails on a socket. So this makes a real pipe,
 * which also keeps both streams in order. Undefined where it cannot make one.
 */
function spawnOnPipe(launch: Launch, events: ChildEvents) {
	const system = libc();
	const ends = new Int32Array(2);
	if (system?.pipe2(ends, O_CLOEXEC) !== 0) return undefined;
	const [reader = -1, writer = -1] = ends;
	system.fcntl(reader, F_SETFL, O_NONBLOCK);
	try {
		const stdin = launch.script === undefined ? "ignore" : Buffer.from(launch.script);
		const { pid } = Bun.spawn(launch.argv, {
			...spawnOptions(launch, events),
			detached: true,
			stdio: [stdin, writer, writer],
		});
		void forwardOutput(reader, events)
			.catch(() => {})
			.finally(() => {
				closeSync(reader);
				events.end();
			});
		return { pid };
	} catch (error) {
		closeSync(reader);
		throw error;
	} finally {
		closeSync(writer);
	}
}

async function forwardOutput(fd: number, events: ChildEvents): Promise<void> {
	let total = 0;
	for await (const bytes of Bun.file(fd).stream()) {
		events.data(bytes);
		// Large pipes count against a per-user quota, so only a command that floods gets one.
		if (total < LARGE_PIPE && total + bytes.length >= LARGE_PIPE) libc()?.fcntl(fd, F_SETPIPE_SZ, LARGE_PIPE);
		total += bytes.length;
	}
}
