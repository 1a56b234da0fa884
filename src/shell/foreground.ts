/** Reads from Linux what the programs in front of a terminal are blocked on. */
import { HAS_PROCFS, processStat, procLink, procList, procText } from "./procfs.ts";

export interface Foreground {
	/** `blocked` in a read of the terminal, or `polling` it among other things. */
	reader: "blocked" | "polling" | undefined;
	/**
	 * What else can wake them. `work` is a socket, another process or a timer that is soon due. `timers` are those that
	 * most runtimes keep for themselves.
	 */
	expecting: "nothing" | "timers" | "work";
	/** A job runs behind them, and may write to the terminal. */
	jobs: boolean;
}

type Call = "read" | "poll" | "ppoll" | "select" | "epoll" | "epoll2" | "futex" | "child";

// biome-ignore format: system call numbers, as a table
const CALLS: Record<number, Call> | undefined = {
	x64: { 0: "read", 19: "read", 7: "poll", 271: "ppoll", 23: "select", 270: "select", 232: "epoll", 281: "epoll",
		441: "epoll2", 202: "futex", 61: "child", 247: "child", 130: "child", 275: "read" } as const,
	arm64: { 63: "read", 65: "read", 73: "ppoll", 72: "select", 22: "epoll",
		441: "epoll2", 98: "futex", 260: "child", 95: "child", 133: "child", 76: "read" } as const,
}[process.arch as "x64" | "arm64"];

/** Which argument holds a call's timeout. `poll` and `epoll` take milliseconds or -1, the others a pointer or null. */
const TIMEOUT_ARGUMENT: Partial<Record<Call, number>> = { poll: 2, ppoll: 2, select: 4, epoll: 3, epoll2: 3, futex: 3 };
const MAX_THREADS = 256;
/** An idle Node wakes after 8 seconds to collect garbage. */
const SOON_MS = 5_000;
/** Their timers only save drafts and blink. */
const EDITORS = /^(vi|vim(\.\w+)?|view|editor|nano|emacs.*)$/;

interface Thread {
	pid: number;
	program: string;
	call: Call | undefined;
	args: bigint[];
}

/** `busy` while any of them computes. Undefined where the system does not tell, as for a setuid program. */
export function inspectForeground(leader: number): Foreground | "busy" | undefined {
	const found = blockedThreads(leader);
	if (typeof found !== "object") return found;
	const readers = found.threads.filter((thread) => watchesTerminal(thread) && !relays(thread.pid));
	const blocked = readers.some(({ call }) => call === "read");
	return {
		reader: blocked ? "blocked" : readers.length > 0 ? "polling" : undefined,
		expecting: expectation(found.threads, readers),
		jobs: found.jobs,
	};
}

function expectation(threads: Thread[], readers: Thread[]): Foreground["expecting"] {
	if (readers.some(({ pid, call }) => call !== "read" && hasOtherSources(pid))) return "work";
	const wakers = threads
		.filter(({ program }) => !EDITORS.test(program))
		.filter((thread) => timer(thread) || !(readers.includes(thread) || onlyFollows(thread)));
	const works = (waker: Thread) =>
		readers.includes(waker) ? timer(waker) === "soon" : readers.every(({ pid }) => pid !== waker.pid);
	if (wakers.some(works)) return "work";
	return wakers.length > 0 ? "timers" : "nothing";
}

/** Of each process that is in front of its terminal, which may be one that `script` or the like has made. */
function blockedThreads(leader: number): { threads: Thread[]; jobs: boolean } | "busy" | undefined {
	if (!HAS_PROCFS || !CALLS) return undefined;
	const threads: Thread[] = [];
	const pids = [leader];
	let jobs = false;
	for (const pid of pids) {
		const stat = processStat(pid);
		if (!stat) return "busy";
		if (stat.state === "Z") continue;
		const inFront = stat.group === stat.foreground;
		jobs ||= !inFront && stat.state !== "T" && stat.group !== leader;
		for (const id of procList(`${pid}/task`)) {
			const children = procText(`${pid}/task/${id}/children`);
			const text = inFront ? procText(`${pid}/task/${id}/syscall`) : "";
			if (children === undefined || text === undefined || threads.length + pids.length > MAX_THREADS) return undefined;
			pids.push(...children.split(" ").filter(Boolean).map(Number));
			if (!inFront) continue;
			const [number, ...args] = text.trim().split(" ");
			if (number === "running" || number === "-1") return "busy";
			threads.push({ pid, program: stat.name, call: CALLS[Number(number)], args: args.map(BigInt) });
		}
	}
	return { threads, jobs };
}

function isTerminal(pid: number, fd: unknown): boolean {
	return /^\/dev\/(pts\/|tty$)/.test(procLink(`${pid}/fd/${fd}`));
}

function watchesTerminal({ pid, call, args: [first, second] }: Thread): boolean {
	if (call === "read") return isTerminal(pid, first);
	// The sets of these live in the program's memory. An empty one is a sleep.
	if (call === "select") return Boolean(first && second) && isTerminal(pid, 0);
	if (call === "poll" || call === "ppoll") return Boolean(second) && isTerminal(pid, 0);
	if (call !== "epoll" && call !== "epoll2") return false;
	const watched = [...(procText(`${pid}/fdinfo/${first}`) ?? "").matchAll(/^tfd:\s*(\d+) events:\s*(\w+)/gm)];
	return watched.some(([, fd, events = "0"]) => Number.parseInt(events, 16) & 1 && isTerminal(pid, fd));
}

/** A timeout behind a pointer counts as soon, except with `epoll2`, where an idle Bun always has one. */
function timer({ call, args }: Thread): "soon" | "routine" | undefined {
	const timeout = call && args[TIMEOUT_ARGUMENT[call] ?? -1];
	if (timeout === undefined) return undefined;
	if (call === "poll" || call === "epoll") {
		const ms = BigInt.asIntN(32, timeout);
		if (ms < 0n) return undefined;
		return ms < SOON_MS ? "soon" : "routine";
	}
	if (timeout === 0n) return undefined;
	return call === "epoll2" ? "routine" : "soon";
}

/** Whether only another thread or process of the same job can wake it. */
function onlyFollows({ pid, call, args }: Thread): boolean {
	if (call === "read") return /^(pipe|anon_inode:\[eventfd)/.test(procLink(`${pid}/fd/${args[0]}`));
	return call === "child" || call === "futex" || (call !== undefined && !hasOtherSources(pid));
}

const hasOtherSources = (pid: number) => holds(pid, /^socket:|timerfd|inotify/);
/** It reads keys only to pass them on to another terminal. */
const relays = (pid: number) => holds(pid, /^\/dev\/(pts\/)?ptmx$/);

function holds(pid: number, file: RegExp): boolean {
	return procList(`${pid}/fd`).some((fd) => file.test(procLink(`${pid}/fd/${fd}`)));
}
