/** Reads from Linux which system call each thread of a process is blocked in, and what can end that call. */
import type { ProcessInfo } from "./processes.ts";
import { HAS_PROCFS, processMemory, procLink, procList, procText } from "./procfs.ts";

/** `child` waits for a child process or a signal. `epoll2` is `epoll_pwait2`. */
type SystemCall = "read" | "poll" | "ppoll" | "select" | "epoll" | "epoll2" | "futex" | "child" | "sleep";

export interface BlockedThread {
	pid: number;
	program: string;
	isMain: boolean;
	/** Undefined for a call that is not in the table. */
	call: SystemCall | undefined;
	args: bigint[];
}

// biome-ignore format: system call numbers, as a table
const SYSTEM_CALLS: Record<number, SystemCall> | undefined = {
	x64: { 0: "read", 19: "read", 275: "read", 7: "poll", 271: "ppoll", 23: "select", 270: "select", 232: "epoll",
		281: "epoll", 441: "epoll2", 202: "futex", 61: "child", 247: "child", 130: "child", 35: "sleep", 230: "sleep" } as const,
	arm64: { 63: "read", 65: "read", 76: "read", 73: "ppoll", 72: "select", 22: "epoll", 441: "epoll2", 98: "futex",
		260: "child", 95: "child", 133: "child", 101: "sleep", 115: "sleep" } as const,
}[process.arch as "x64" | "arm64"];

/** Which argument holds a call's timeout. `poll` and `epoll` take milliseconds or -1, the others an address or null. */
const TIMEOUT_ARGUMENT: Partial<Record<SystemCall, number>> = {
	poll: 2,
	ppoll: 2,
	select: 4,
	epoll: 3,
	epoll2: 3,
	futex: 3,
};
const MAX_THREADS = 512;
const MAX_DESCRIPTORS = 1024;
/** A timer further off than this is a runtime's own: an idle Node wakes after 8 seconds to collect garbage. */
const SOON_MS = 5_000;

/** `busy` while any thread computes. Undefined where the system does not tell, as for a setuid program. */
export function blockedThreads(processes: ProcessInfo[]): BlockedThread[] | "busy" | undefined {
	if (!HAS_PROCFS || !SYSTEM_CALLS) return undefined;
	const threads: BlockedThread[] = [];
	for (const { pid, name } of processes) {
		for (const id of procList(`${pid}/task`)) {
			const text = procText(`${pid}/task/${id}/syscall`);
			if (text === undefined || threads.length > MAX_THREADS) return undefined;
			const [number, ...args] = text.trim().split(" ");
			if (number === "running" || number === "-1") return "busy";
			const call = SYSTEM_CALLS[Number(number)];
			threads.push({ pid, program: name, isMain: Number(id) === pid, call, args: args.map(BigInt) });
		}
	}
	return threads;
}

/** Whether it lets time pass: in `sleep`, in a `select` on no descriptors, or waiting for a lock with a timeout. */
export function isSleeping(thread: BlockedThread): boolean {
	const { call, args } = thread;
	return call === "sleep" || ((call === "futex" || (call === "select" && args[0] === 0n)) && Boolean(timerOf(thread)));
}

/** The timeout of a call that takes it in milliseconds, if that is soon. */
export function soonTimeoutMs({ call, args }: BlockedThread): number | undefined {
	if (call !== "poll" && call !== "epoll") return undefined;
	const ms = Number(BigInt.asIntN(32, args[TIMEOUT_ARGUMENT[call] ?? -1] ?? -1n));
	return ms >= 0 && ms < SOON_MS ? ms : undefined;
}

/**
 * The kind of timer that will end the call, if any: one that is due `soon`, or a runtime's `routine` housekeeping. A
 * timeout that is passed by address is not read. It counts as soon, except in `epoll2`, where an idle Bun always has one.
 */
export function timerOf(thread: BlockedThread): "soon" | "routine" | undefined {
	const { call, args } = thread;
	if (call === "sleep" || soonTimeoutMs(thread) !== undefined) return "soon";
	const timeout = call && args[TIMEOUT_ARGUMENT[call] ?? -1];
	if (timeout === undefined) return undefined;
	if (call === "poll" || call === "epoll") return BigInt.asIntN(32, timeout) < 0n ? undefined : "routine";
	if (timeout === 0n) return undefined;
	return call === "epoll2" ? "routine" : "soon";
}

/** Whether input on a terminal would end the thread's call. */
export function watchesTerminal(thread: BlockedThread): boolean {
	return watchedDescriptors(thread).some((fd) => /^\/dev\/(pts\/\d|tty$)/.test(procLink(`${thread.pid}/fd/${fd}`)));
}

/** The descriptors that a call waits to read. Where the program's memory is closed to us, standard input is assumed. */
function watchedDescriptors({ pid, call, args: [first = 0n, second = 0n] }: BlockedThread): number[] {
	const READABLE = 1;
	if (call === "read") return [Number(first)];
	if (call === "epoll" || call === "epoll2") {
		const entries = (procText(`${pid}/fdinfo/${first}`) ?? "").matchAll(/^tfd:\s*(\d+) events:\s*(\w+)/gm);
		return [...entries].flatMap(([, fd, events = "0"]) => (Number.parseInt(events, 16) & READABLE ? Number(fd) : []));
	}
	if (!first || !second) return [];
	const upTo = (count: bigint) => [...Array(Math.min(Number(BigInt.asUintN(32, count)), MAX_DESCRIPTORS)).keys()];
	if (call === "select") {
		// The arguments are the number of descriptors, and the address of one bit for each.
		const descriptors = upTo(first);
		const bits = processMemory(pid, second, Math.ceil(descriptors.length / 8));
		return bits ? descriptors.filter((fd) => bits.readUInt8(fd >> 3) & (1 << (fd & 7))) : [0];
	}
	if (call !== "poll" && call !== "ppoll") return [];
	// The arguments are the address and number of 8-byte entries, each a descriptor followed by the wanted events.
	const offsets = upTo(second).map((index) => index * 8);
	const entries = processMemory(pid, first, offsets.length * 8);
	if (!entries) return [0];
	return offsets.filter((at) => entries.readInt16LE(at + 4) & READABLE).map((at) => entries.readInt32LE(at));
}
