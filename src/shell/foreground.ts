/** What the programs in a terminal's foreground are doing: computing, reading keys, or waiting for something else. */
import { isFullScreenProgram } from "./full-screen-programs.ts";
import { isWorking, type ProcessInfo, processTree } from "./processes.ts";
import { HAS_PROCFS, openFiles, procLink } from "./procfs.ts";
import { type BlockedThread, blockedThreads, timerOf, watchesTerminal } from "./threads.ts";

export interface Foreground {
	/** `blocked` in a read of the terminal, or `polling` it among other things. Undefined if nothing reads it. */
	reader: "blocked" | "polling" | undefined;
	/**
	 * What else can wake the programs. `work` is a socket, another process or a timer that is soon due. `timers` are only
	 * those that most runtimes keep for themselves.
	 */
	expecting: "nothing" | "timers" | "work";
	/** A job runs in the background, and may write to the terminal. */
	jobs: boolean;
}

export const TERMINAL_EDITOR = /^(vi|vim(\.\w+)?|view|editor|nano|emacs.*)$/;

/** `busy` while any of them computes. Undefined where the system does not tell what they are blocked on. */
export function inspectForeground(leader: number): Foreground | "busy" | undefined {
	// A process may be in the foreground of a terminal that `script` or the like has made inside ours.
	const tree = HAS_PROCFS ? processTree(leader) : undefined;
	const threads = tree && blockedThreads(tree.filter(({ inForeground }) => inForeground));
	if (!tree || typeof threads !== "object") return threads === "busy" ? threads : undefined;
	const readers = threads.filter((thread) => watchesTerminal(thread) && !relaysKeys(thread.pid));
	const blocked = readers.some(({ call }) => call === "read");
	return {
		reader: blocked ? "blocked" : readers.length > 0 ? "polling" : undefined,
		expecting: whatElseWakes(threads, readers),
		jobs: tree.some((process) => process.state !== "T" && !leadsToForeground(process, tree)),
	};
}

/** Needs no /proc. Whether the foreground programs are at rest, and not merely running `sleep`. */
export function foregroundRests(leader: number): boolean {
	return !foregroundPrograms(leader).some((process) => isWorking(process) || process.name === "sleep");
}

export function hasFullScreenProgram(leader: number): boolean {
	return foregroundPrograms(leader).some(({ name }) => isFullScreenProgram(name));
}

function foregroundPrograms(leader: number): ProcessInfo[] {
	return processTree(leader)?.filter(({ inForeground }) => inForeground) ?? [];
}

/** Whether the process is in the foreground, or is an ancestor of one that is, such as the shell that waits for it. */
function leadsToForeground({ pid, inForeground }: ProcessInfo, tree: ProcessInfo[]): boolean {
	return inForeground || tree.some((child) => child.parent === pid && leadsToForeground(child, tree));
}

function whatElseWakes(threads: BlockedThread[], readers: BlockedThread[]): Foreground["expecting"] {
	if (readers.some(({ pid, call }) => call !== "read" && hasOtherSources(pid))) return "work";
	// An editor's timers only save drafts and blink the cursor.
	const wakers = threads
		.filter(({ program }) => !TERMINAL_EDITOR.test(program))
		.filter((thread) => timerOf(thread) || !(readers.includes(thread) || waitsForOwnJob(thread)));
	// A reader works if its own timer is due soon. Any other thread works unless it belongs to a process that reads.
	const works = (waker: BlockedThread) =>
		readers.includes(waker) ? timerOf(waker) === "soon" : readers.every(({ pid }) => pid !== waker.pid);
	if (wakers.some(works)) return "work";
	return wakers.length > 0 ? "timers" : "nothing";
}

/** Whether only another thread or process of the same job can wake it. */
function waitsForOwnJob({ pid, call, args }: BlockedThread): boolean {
	if (call === "read") return /^(pipe|anon_inode:\[eventfd)/.test(procLink(`${pid}/fd/${args[0]}`));
	return call === "child" || call === "futex" || (call !== undefined && !hasOtherSources(pid));
}

/** Whether the process has a socket, a timer or a file watch open, any of which can wake it without a key. */
function hasOtherSources(pid: number): boolean {
	return openFiles(pid).some((file) => /^socket:|timerfd|inotify/.test(file));
}

/** Whether it reads keys only to pass them on to another terminal. */
function relaysKeys(pid: number): boolean {
	return openFiles(pid).some((file) => /^\/dev\/(pts\/)?ptmx$/.test(file));
}
