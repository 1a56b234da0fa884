/** One running command: its process, its unread output, and the calls that wait on it. */
import { clean, untilCursor } from "./clean.ts";
import { inspectForeground } from "./foreground.ts";
import { firstCharacter, OutputBuffer, RECENT_BYTES, Tail } from "./output.ts";
import type { Child, ChildEvents } from "./spawn.ts";
import type { Spool } from "./spool.ts";
import { isWaiting } from "./waiting.ts";

/** After the shell exits, a child may still hold the output. Reading goes on until it pauses, within a limit. */
const DRAIN = { pauseMs: 60, limitMs: 500 };
const SCREEN_CHARACTERS = 1_000;
const MAX_PROBE_GAP_MS = 200;

interface Hooks {
	exited(): void;
	/** `watched` says that a call is waiting, and will report the exit. */
	finished(watched: boolean): void;
}

export class Session implements ChildEvents {
	readonly output: OutputBuffer;
	child: Child | undefined;
	/** Set once the process has exited and its output is in. */
	exitCode: number | undefined;
	readonly #hooks: Hooks;
	#recent = new Tail(RECENT_BYTES);
	#waiters = new Set<(cancelled: boolean) => void>();
	#activeAt = performance.now();
	#exit: { code: number; at: number } | undefined;
	#ended = false;
	#drain: NodeJS.Timeout | undefined;
	#probe: NodeJS.Timeout | undefined;
	/** How much had been written when the program last seemed to wait. */
	#waitingAt: number | undefined;
	#writtenAtInput = 0;
	/** How many calls in a row have returned for a waiting program, with no input or output between them. */
	#idleReturns = 0;
	/** The user is in the middle of a line, and a poll should not return for each key. */
	#userIsTyping = false;

	constructor(spool: Spool, hooks: Hooks) {
		this.output = new OutputBuffer(spool);
		this.#hooks = hooks;
	}

	/** False once the process has exited, after which its number may be another's. */
	get alive(): boolean {
		return this.#exit === undefined;
	}

	data(bytes: Uint8Array): void {
		// Still read, so that a server left in the background does not die of a closed pipe.
		if (this.exitCode !== undefined) return;
		this.output.push(bytes);
		this.#recent.push(bytes);
		this.#activeAt = performance.now();
		if (this.#probe) this.#scheduleProbe(1);
	}

	end(): void {
		this.#ended = true;
		this.#finishIfDrained();
	}

	exit(code: number): void {
		this.#exit = { code, at: performance.now() };
		this.#hooks.exited();
		this.#finishIfDrained();
	}

	type(text: string, by: "model" | "user"): void {
		this.#userIsTyping = by === "user" && !/[\r\n\cC\cD]$/.test(text);
		const terminal = this.child?.terminal;
		// Models end a line with LF, but a program that reads keys may take only CR for Enter. What is typed ahead, in
		// this call or beside another, keeps its LF: a program that reads whole lines may get it.
		const asKeys = by === "model" && this.#waiters.size === 0 && terminal?.raw();
		terminal?.write(asKeys ? text.replace(/^([^\r\n]*)\r?\n$/, "$1\r") : text);
		this.#activeAt = performance.now();
		this.#writtenAtInput = this.#recent.total;
		this.#idleReturns = 0;
		this.#waitingAt = undefined;
	}

	/** The latest output, read or not, as a person would see it. */
	recent(show: (output: string) => string = clean): string {
		const bytes = this.#recent.bytes();
		return show(bytes.toString("utf8", firstCharacter(bytes)));
	}

	/** Waits for the exit, a prompt or the time limit. Resolves to whether it was cancelled instead. */
	wait(ms: number): Promise<boolean> {
		if (this.exitCode !== undefined) return Promise.resolve(false);
		return new Promise((resolve) => {
			const wake = (cancelled: boolean) => {
				clearTimeout(timer);
				this.#waiters.delete(wake);
				if (this.#waiters.size === 0) this.#stopProbing();
				resolve(cancelled);
			};
			const timer = setTimeout(wake, ms, false);
			this.#waiters.add(wake);
			if (this.child?.terminal) this.#scheduleProbe(5);
		});
	}

	wake(cancelled: boolean): void {
		for (const wake of this.#waiters) wake(cancelled);
	}

	#finishIfDrained(): void {
		if (!this.#exit || this.exitCode !== undefined) return;
		clearTimeout(this.#drain);
		const { code, at } = this.#exit;
		const left = Math.min(Math.max(at, this.#activeAt) + DRAIN.pauseMs, at + DRAIN.limitMs) - performance.now();
		if (!this.#ended && left > 0) {
			// A late timer runs before pending reads do, so they get their turn first.
			this.#drain = setTimeout(() => setImmediate(() => this.#finishIfDrained()), left);
			return;
		}
		this.exitCode = code;
		this.#hooks.finished(this.#waiters.size > 0);
		this.wake(false);
	}

	#scheduleProbe(ms: number): void {
		clearTimeout(this.#probe);
		this.#probe = setTimeout(() => this.#runProbe(), ms);
	}

	#stopProbing(): void {
		clearTimeout(this.#probe);
		this.#probe = undefined;
		this.#waitingAt = undefined;
	}

	/** Two looks in a row must agree, with no output between them. Looks grow rarer while the program stays quiet. */
	#runProbe(): void {
		const quietMs = performance.now() - this.#activeAt;
		const waiting = this.#seemsWaiting(quietMs);
		if (waiting && this.#waitingAt === this.#recent.total) {
			this.#idleReturns = this.output.size === 0 ? this.#idleReturns + 1 : 1;
			this.wake(false);
			return;
		}
		this.#waitingAt = waiting ? this.#recent.total : undefined;
		this.#scheduleProbe(waiting ? 1 : Math.min(MAX_PROBE_GAP_MS, 1 + quietMs / 3));
	}

	#seemsWaiting(quietMs: number): boolean {
		if (!this.child?.terminal || !this.alive || this.#userIsTyping) return false;
		const foreground = inspectForeground(this.child.pid);
		if (foreground === "busy") return false;
		return isWaiting({
			foreground,
			raw: this.child.terminal.raw(),
			screen: this.recent(untilCursor).slice(-SCREEN_CHARACTERS),
			quietMs,
			unread: this.output.size > 0 && this.#recent.total > this.#writtenAtInput,
			repeated: this.#idleReturns > 1,
		});
	}
}
