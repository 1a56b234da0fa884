/**
 * Makes sure that commands do not outlive the engine. Each command leads a session of its own, which everything it
 * starts belongs to. Only `setsid` leaves it, and `nohup` spares what a finished command left in the background.
 */
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { join } from "node:path";
import { HAS_PROCFS, liveProcesses, type ProcessStat } from "./procfs.ts";
import { quietly } from "./quietly.ts";
import WATCHDOG from "./watchdog.sh" with { type: "text" };

const WINDOWS = process.platform === "win32";
const PUBLISH_MS = 20;
/** A session that has emptied is forgotten long before the system can reuse its number. */
const SWEEP_MS = 2_000;
const [SIGHUP_BIT, SIGTERM_BIT] = [1 << 0, 1 << 14];

export class Reaper {
	readonly #tempDir: string;
	#running = new Set<number>();
	#finished = new Set<number>();
	/** The finished commands whose own process group may still have members, which is all that the watchdog can reach. */
	#left: number[] = [];
	#watchdog: ChildProcess | undefined;
	#publishing: NodeJS.Timeout | undefined;
	#sweeping: NodeJS.Timeout | undefined;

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
		this.#left.push(leader);
		this.#changed();
	}

	close(): void {
		clearTimeout(this.#publishing);
		clearTimeout(this.#sweeping);
		killTrees([...this.#running]);
		if (!HAS_PROCFS) for (const leader of this.#finished) signal(-leader, "SIGHUP");
		else for (const member of members([...this.#finished])) if (!underNohup(member)) signal(member.pid, "SIGKILL");
		this.#running.clear();
		this.#finished.clear();
		this.#watchdog?.kill("SIGKILL");
	}

	/** The bookkeeping runs on timers, off the path of a quick command. */
	#changed(): void {
		if (WINDOWS) return;
		this.#publishing ??= setTimeout(() => this.#publish(), PUBLISH_MS).unref();
		if (this.#finished.size > 0) this.#sweeping ??= setTimeout(() => this.#sweep(), SWEEP_MS).unref();
	}

	#publish(): void {
		this.#publishing = undefined;
		this.#left = this.#left.filter((leader) => signal(-leader, 0));
		quietly(() => {
			this.#watchdog ??= startWatchdog(this.#tempDir);
			this.#watchdog.stdin?.write(`${[...this.#running].join(" ")}:${this.#left.join(" ")}\n`);
		});
	}

	#sweep(): void {
		this.#sweeping = undefined;
		const leaders = [...this.#finished];
		this.#finished = new Set(
			HAS_PROCFS ? members(leaders).map(({ session }) => session) : leaders.filter((leader) => signal(-leader, 0)),
		);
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

/** Ends these commands with everything that they started. */
export function killTrees(leaders: number[]): void {
	if (leaders.length === 0) return;
	if (WINDOWS) {
		const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
		const args = ["/F", "/T", ...leaders.flatMap((leader) => ["/PID", String(leader)])];
		spawnSync(taskkill, args, { stdio: "ignore", timeout: 2_000, windowsHide: true });
		return;
	}
	// Stopped first, so that a shell cannot see one command die and start the next.
	for (const name of ["SIGSTOP", "SIGKILL"] as const) for (const leader of leaders) signal(-leader, name);
	// Job control and `timeout` make groups of their own.
	for (const { group } of members(leaders)) signal(-group, "SIGKILL");
}

function members(leaders: number[]): ProcessStat[] {
	const sessions = new Set(leaders);
	return HAS_PROCFS && sessions.size > 0 ? liveProcesses().filter(({ session }) => sessions.has(session)) : [];
}

/** A process that ignores SIGTERM too is stubborn, not detached. */
function underNohup({ ignoredSignals }: ProcessStat): boolean {
	return (ignoredSignals & (SIGHUP_BIT | SIGTERM_BIT)) === SIGHUP_BIT;
}
