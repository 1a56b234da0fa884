/**
 * Ends commands, and makes sure that none outlives the engine. Each command leads a session of its own, which everything
 * it starts belongs to. Only a new session escapes, and `nohup` spares what a finished command left in the background.
 */
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { join } from "node:path";
import { type ProcessInfo, sessionMembers, stillRunning } from "./processes.ts";
import { HAS_PROCFS } from "./procfs.ts";
import { quietly } from "./quietly.ts";
import WATCHDOG from "./watchdog.sh" with { type: "text" };

const WINDOWS = process.platform === "win32";
/** How long changes are collected before the watchdog is told of them. */
const PUBLISH_MS = 20;
/** How often finished commands with no process left are forgotten. That must happen before the system reuses their pid. */
const SWEEP_MS = 2_000;
/** Between SIGTERM and SIGKILL: time to run a trap and remove a lock file. Closing holds up Pi, so it gives less. */
const GRACE_MS = { stop: 2_000, close: 1_000 };
const [SIGHUP_BIT, SIGTERM_BIT] = [1 << 0, 1 << 14];

/** A command is named by its `leader`: the pid of its first process, which also numbers its session and process group. */
export class Reaper {
	readonly #tempDir: string;
	#running = new Set<number>();
	/** Commands that have exited, and may have left something in the background. */
	#finished = new Set<number>();
	/** For each command that is being stopped, its process groups and the end of its grace. */
	#stopping = new Map<number, { groups: number[]; timer: NodeJS.Timeout }>();
	#watchdog: ChildProcess | undefined;
	#publishing: NodeJS.Timeout | undefined;
	#sweeping: NodeJS.Timeout | undefined;

	/** The watchdog removes `tempDir` if this process is killed. It may be an empty string. */
	constructor(tempDir: string) {
		this.#tempDir = tempDir;
	}

	started(leader: number): void {
		this.#finished.delete(leader);
		this.#running.add(leader);
		this.#changed();
	}

	exited(leader: number): void {
		if (!this.#running.delete(leader) || WINDOWS) return;
		this.#finished.add(leader);
		this.#changed();
	}

	/** Asks a command and all that it started to end, and kills what is left after a grace. */
	stop(leader: number): void {
		if (WINDOWS) killTrees([leader]);
		if (WINDOWS || this.#stopping.has(leader)) return;
		const groups = groupsOf([leader]);
		askToEnd(groups.map((group) => -group));
		const timer = setTimeout(() => this.#kill(leader), GRACE_MS.stop).unref();
		this.#stopping.set(leader, { groups, timer });
	}

	/** Ends everything. It blocks, because it may run while the process exits. */
	close(): void {
		clearTimeout(this.#publishing);
		clearTimeout(this.#sweeping);
		const running = [...new Set([...this.#running, ...this.#stopping.keys()])];
		if (!WINDOWS) this.#endGently(running);
		for (const leader of this.#stopping.keys()) this.#kill(leader);
		killTrees([...this.#running]);
		this.#running.clear();
		this.#finished.clear();
		this.#watchdog?.kill("SIGKILL");
	}

	#endGently(running: number[]): void {
		const leftovers = () => sessionMembers([...this.#finished]);
		// Only /proc shows which processes run under `nohup`. Without it, all get SIGHUP, which exactly those ignore.
		if (!HAS_PROCFS) for (const { pid } of leftovers()) signal(pid, "SIGHUP");
		const leftoversToEnd = () => (HAS_PROCFS ? leftovers().filter((each) => !underNohup(each)) : []);
		let alive = [...sessionMembers(running), ...leftoversToEnd()].map(({ pid }) => pid);
		if (alive.length === 0) return;
		askToEnd(alive);
		for (const deadline = performance.now() + GRACE_MS.close; alive.length > 0 && performance.now() < deadline; ) {
			Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
			alive = stillRunning(alive);
		}
		// The leftovers are listed again, because one may have started another process during the grace.
		for (const pid of [...alive, ...leftoversToEnd().map((each) => each.pid)]) signal(pid, "SIGKILL");
	}

	#kill(leader: number): void {
		const { groups = [], timer } = this.#stopping.get(leader) ?? {};
		clearTimeout(timer);
		this.#stopping.delete(leader);
		killTrees([leader]);
		// On a system that does not tell sessions, `killTrees` misses a job whose parent has ended during the grace.
		for (const group of groups) signal(-group, "SIGKILL");
	}

	/** Schedules the bookkeeping, so that a quick command does not wait for it. */
	#changed(): void {
		if (WINDOWS) return;
		this.#publishing ??= setTimeout(() => this.#publish(), PUBLISH_MS).unref();
		if (this.#finished.size > 0) this.#sweeping ??= setTimeout(() => this.#sweep(), SWEEP_MS).unref();
	}

	/** Tells the watchdog which commands to end if this process is killed. */
	#publish(): void {
		this.#publishing = undefined;
		quietly(() => {
			this.#watchdog ??= startWatchdog(this.#tempDir);
			this.#watchdog.stdin?.write(`${[...this.#running].join(" ")}:${[...this.#finished].join(" ")}\n`);
		});
	}

	/** Forgets the finished commands that have left nothing running. */
	#sweep(): void {
		this.#sweeping = undefined;
		this.#finished = new Set(sessionMembers([...this.#finished]).flatMap(({ session, group }) => session ?? group));
		this.#changed();
	}
}

function startWatchdog(tempDir: string): ChildProcess {
	// The folder travels in the environment, so that killing processes by Pi's name misses this one.
	const watchdog = spawn("/bin/sh", ["-c", WATCHDOG], {
		cwd: "/",
		env: { PATH: process.env.PATH, FOLDER: tempDir },
		stdio: ["pipe", "ignore", "ignore"],
		detached: true,
	});
	for (const emitter of [watchdog, watchdog.stdin]) emitter?.on("error", () => {});
	watchdog.unref();
	(watchdog.stdin as { unref?(): void } | null)?.unref?.();
	return watchdog;
}

/** Whether there was a process to signal. A negative number names a process group. */
export function signal(target: number, name: NodeJS.Signals | 0): boolean {
	return quietly(() => process.kill(target, name));
}

/** Kills these commands at once, with everything that they started. */
export function killTrees(leaders: number[]): void {
	if (leaders.length === 0) return;
	if (WINDOWS) {
		const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
		const args = ["/F", "/T", ...leaders.flatMap((leader) => ["/PID", String(leader)])];
		spawnSync(taskkill, args, { stdio: "ignore", timeout: 2_000, windowsHide: true });
		return;
	}
	// Stopped first, so that a shell cannot see one command die and start the next.
	for (const leader of leaders) signal(-leader, "SIGSTOP");
	const groups = groupsOf(leaders);
	for (const name of ["SIGSTOP", "SIGKILL"] as const) for (const group of groups) signal(-group, name);
}

/** The commands' own process groups, then those that job control or `timeout` made inside them. */
function groupsOf(leaders: number[]): number[] {
	return [...new Set([...leaders, ...sessionMembers(leaders).map(({ group }) => group)])];
}

/** Sends SIGTERM, and wakes stopped processes so that they get it. List parents first, or a shell may start its next step. */
function askToEnd(targets: number[]): void {
	for (const name of ["SIGTERM", "SIGCONT"] as const) for (const target of targets) signal(target, name);
}

/** `nohup` makes a process ignore SIGHUP alone. One that ignores SIGTERM too has set its own traps, and is not spared. */
function underNohup({ ignoredSignals = 0 }: ProcessInfo): boolean {
	return (ignoredSignals & (SIGHUP_BIT | SIGTERM_BIT)) === SIGHUP_BIT;
}
