/** The ways to start a process that only Bun has. */
import { dlopen } from "bun:ffi";
import { closeSync } from "node:fs";
import { lazy } from "../../src/common/values.ts";
import { TERMINAL } from "../../src/shell/clean.ts";
import { type ChildEvents, exitCodeOf, type Launch, type Spawner, spawnPiped } from "../../src/shell/spawn.ts";
import { answerer } from "./questions.ts";

const ECHO = 0x8;
const ICANON = process.platform === "linux" ? 0x2 : 0x100;
const MAX_CANON = process.platform === "linux" ? 4096 : 1024;
const [O_CLOEXEC, O_NONBLOCK, F_SETFL, F_SETPIPE_SZ] = [0x80000, 0x800, 4, 1031];
const LARGE_PIPE = 1024 * 1024;

/** musl answers to glibc's name too. */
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
	const answer = answerer();
	const { pid, terminal } = Bun.spawn(launch.argv, {
		...spawnOptions(launch, events),
		terminal: {
			...TERMINAL,
			data(open, bytes) {
				const reply = answer(bytes);
				// A program that reads whole lines has not asked: it shows a file, and would take the reply for typing.
				if (reply && !open.closed && !(open.localFlags & ICANON)) open.write(reply);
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
				if (!terminal.closed) terminal.write(terminal.localFlags & ICANON ? splitLongLines(text) : text);
			},
			raw: () => (terminal.localFlags & (ICANON | ECHO)) !== (ICANON | ECHO),
		},
	};
}

/** A terminal that edits lines silently drops the rest of a long one. Ctrl+D in mid-line passes on what it holds. */
function splitLongLines(text: string): string {
	return text.replace(/[^\r\n\cD]+/g, (line) =>
		Buffer.byteLength(line) < MAX_CANON ? line : line.replace(/.{250}(?=.)/gsu, "$&\x04"),
	);
}

/** Runtimes give children sockets, on which Linux fails `> /dev/stderr`. A true pipe also takes both streams in order. */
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
		void pump(reader, events)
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

async function pump(fd: number, events: ChildEvents): Promise<void> {
	let total = 0;
	for await (const bytes of Bun.file(fd).stream()) {
		events.data(bytes);
		// Large pipes count against a per-user quota, so only a command that floods gets one.
		if (total < LARGE_PIPE && total + bytes.length >= LARGE_PIPE) libc()?.fcntl(fd, F_SETPIPE_SZ, LARGE_PIPE);
		total += bytes.length;
	}
}
