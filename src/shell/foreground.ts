/** Reads from Linux what the programs in front of a terminal are blocked on. */
import { HAS_PROCFS, processStat, procLink, procList, procText } from "./procfs.ts";

export interface Foreground {
	/** `blocked` in a read of the terminal, or `polling` it among other things. */
	reader: "blocked" | "polling" | undefined;
	/** Something other than a key can wake them: a timer, a socket or a child that sleeps. */
	expecting: boolean;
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

interface Thread {
	pid: number;
	call: Call | undefined;
	args: bigint[];
}

/** `busy` while any of them computes. Undefined where the system does not tell, as for a setuid program. */
export function inspectForeground(leader: number): Foreground | "busy" | undefined {
	const threads = blockedThreads(leader);
	if (!Array.isArray(threads)) return threads;
	const readers = threads.filter(watchesTerminal);
	const blocked = readers.some(({ call }) => call === "read");
	return {
		reader: blocked ? "blocked" : readers.length > 0 ? "polling" : undefined,
		expecting:
			threads.some((thread) => hasTimeout(thread) || !(readers.includes(thread) || onlyFollows(thread))) ||
			readers.some(({ pid, call }) => call !== "read" && hasOtherSources(pid)),
	};
}

function blockedThreads(leader: number): Thread[] | "busy" | undefined {
	const foreground = HAS_PROCFS && CALLS && processStat(leader)?.foreground;
	if (!foreground) return undefined;
	const threads: Thread[] = [];
	const pids = [leader];
	for (const pid of pids) {
		const stat = processStat(pid);
		if (!stat) return "busy";
		const inFront = stat.group === foreground && stat.state !== "Z";
		for (const id of procList(`${pid}/task`)) {
			const children = procText(`${pid}/task/${id}/children`);
			const text = inFront ? procText(`${pid}/task/${id}/syscall`) : "";
			if (children === undefined || text === undefined || threads.length + pids.length > MAX_THREADS) return undefined;
			pids.push(...children.split(" ").filter(Boolean).map(Number));
			if (!inFront) continue;
			const [number, ...args] = text.trim().split(" ");
			if (number === "running" || number === "-1") return "busy";
			threads.push({ pid, call: CALLS?.[Number(number)], args: args.map(BigInt) });
		}
	}
	return threads;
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

function hasTimeout({ call, args }: Thread): boolean {
	const timeout = call && args[TIMEOUT_ARGUMENT[call] ?? -1];
	if (timeout === undefined) return false;
	return call === "poll" || call === "epoll" ? BigInt.asIntN(32, timeout) >= 0n : timeout !== 0n;
}

/** Whether only another thread or process of the same job can wake it. */
function onlyFollows({ pid, call, args }: Thread): boolean {
	if (call === "read") return /^(pipe|anon_inode:\[eventfd)/.test(procLink(`${pid}/fd/${args[0]}`));
	return call === "child" || call === "futex" || (call !== undefined && !hasOtherSources(pid));
}

function hasOtherSources(pid: number): boolean {
	return procList(`${pid}/fd`).some((fd) => /^socket:|timerfd|inotify/.test(procLink(`${pid}/fd/${fd}`)));
}
