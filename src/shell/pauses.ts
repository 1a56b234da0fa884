/** Checks a running command again and again while a call waits for it, and reports when it asks for input or has gone idle. */
import { stripVTControlCharacters } from "node:util";
import { inspectActivity } from "./activity.ts";
import { untilCursor } from "./clean.ts";
import { foregroundRests, hasFullScreenProgram, inspectForeground } from "./foreground.ts";
import { jumpsToCell } from "./full-screen.ts";
import { IDLE_QUIET_MS, type IdleKind, idleKind } from "./idle.ts";
import { isWorking, processTree } from "./processes.ts";
import { waitsForInput } from "./prompts.ts";
import type { Child } from "./spawn.ts";

export type Pause = "input" | IdleKind;

/** What the command has written and been sent, at one moment. */
export interface Traffic {
	/** Bytes of output so far. */
	written: number;
	/** Since the last input or output. */
	quietMs: number;
	/** There is output that the caller has not seen, and it came after the last input. */
	unread: boolean;
	/** The user is in the middle of a line, and a poll should not return for each key. */
	userIsTyping: boolean;
	onSecondScreen: boolean;
	/** The end of the output, raw. */
	recent(): string;
}

const SCREEN_CHARACTERS = 1_000;
/** Checks grow rarer while the command stays quiet, up to these gaps. */
const MAX_GAP_MS = { input: 200, idle: 2_000 };
const FIRST_IDLE_CHECK_MS = IDLE_QUIET_MS / 2;
/** The share of a processor that still counts as idle, because a runtime's own timers take a little. */
const IDLE_CPU_SHARE = 0.1;
/** A command that printed within this time counts as working, because a build may be silent between two steps. */
const WORKING_SILENCE_MS = 10_000;

export class PauseDetector {
	readonly #child: Child;
	readonly #command: string;
	readonly #traffic: () => Traffic;
	readonly #report: (pause: Pause) => void;
	#inputTimer: NodeJS.Timeout | undefined;
	#idleTimer: NodeJS.Timeout | undefined;
	/** The time limit of the current wait if that is a repeated poll, and otherwise 0. */
	#repeatedWaitMs = 0;
	/** How much had been written when the program last seemed to want input. */
	#writtenAtPrompt: number | undefined;
	/** How many calls in a row have returned for input, with no input or output between them. */
	#returnsAtPrompt = 0;
	#lastIdleCheck: { written: number; cpuMs: number; runsClient: boolean; at: number } | undefined;
	#knownServer = false;
	#wasRawAtInput = false;
	/** The last text that was typed. In an interactive shell, that is the command that now runs. */
	#lastTyped = "";

	constructor(child: Child, command: string, traffic: () => Traffic, report: (pause: Pause) => void) {
		this.#child = child;
		this.#command = command;
		this.#traffic = traffic;
		this.#report = report;
	}

	/** `repeatedWaitMs` is the wait's time limit for a repeated poll, and 0 for any other call. */
	start(repeatedWaitMs: number): void {
		this.#repeatedWaitMs = repeatedWaitMs;
		if (this.#child.terminal) this.#schedulePromptCheck(5);
		this.#scheduleIdleCheck(Math.max(0, FIRST_IDLE_CHECK_MS - this.#traffic().quietMs));
	}

	stop(): void {
		clearTimeout(this.#inputTimer);
		clearTimeout(this.#idleTimer);
		this.#inputTimer = undefined;
		this.#idleTimer = undefined;
		this.#writtenAtPrompt = undefined;
		this.#lastIdleCheck = undefined;
	}

	onOutput(): void {
		if (this.#inputTimer) this.#schedulePromptCheck(1);
	}

	/** Call it before the text is sent. */
	onInput(text: string): void {
		this.#wasRawAtInput = this.#child.terminal?.mode().raw === true;
		if (text.trim()) this.#lastTyped = text.slice(0, SCREEN_CHARACTERS);
		this.#returnsAtPrompt = 0;
		this.#writtenAtPrompt = undefined;
	}

	/** Whether the command is on its way to a result: it computes or has printed lately, and neither reads keys nor serves. */
	seemsToWork(): boolean {
		const { pid, terminal } = this.#child;
		if (terminal && this.#mayReadKeys(terminal)) return false;
		if (processTree(pid)?.some(isWorking)) return true;
		const { quietMs } = this.#traffic();
		return quietMs < WORKING_SILENCE_MS && !inspectActivity(pid)?.listening.length;
	}

	#mayReadKeys(terminal: NonNullable<Child["terminal"]>): boolean {
		const foreground = inspectForeground(this.#child.pid);
		if (foreground) return foreground !== "busy" && foreground.reader !== undefined;
		// Where the system does not tell: a shell or REPL is raw at its prompt, and leaves that mode to run a line.
		const runsTypedLine = this.#wasRawAtInput && !terminal.mode().raw;
		return !runsTypedLine && foregroundRests(this.#child.pid);
	}

	#schedulePromptCheck(ms: number): void {
		clearTimeout(this.#inputTimer);
		this.#inputTimer = setTimeout(() => this.#checkForPrompt(), ms);
	}

	/** Two checks in a row must agree, with no output between them. */
	#checkForPrompt(): void {
		const traffic = this.#traffic();
		const prompts = this.#seemsToWantInput(traffic);
		if (prompts && this.#writtenAtPrompt === traffic.written) {
			this.#returnsAtPrompt = traffic.unread ? 1 : this.#returnsAtPrompt + 1;
			this.#report("input");
			return;
		}
		this.#writtenAtPrompt = prompts ? traffic.written : undefined;
		this.#schedulePromptCheck(prompts ? 1 : Math.min(MAX_GAP_MS.input, 1 + traffic.quietMs / 3));
	}

	#seemsToWantInput({ quietMs, unread, userIsTyping, onSecondScreen, recent }: Traffic): boolean {
		const { pid, terminal } = this.#child;
		if (!terminal || userIsTyping) return false;
		const foreground = inspectForeground(pid);
		if (foreground === "busy") return false;
		return waitsForInput({
			foreground,
			raw: terminal.mode().raw,
			screen: untilCursor(recent()).slice(-SCREEN_CHARACTERS),
			quietMs,
			unread,
			alreadyReported: this.#returnsAtPrompt > 1,
			isIdle: () => foregroundRests(pid),
			// A repeated poll waits for the program's end, and not for its next frame.
			drawsScreen: () =>
				this.#repeatedWaitMs === 0 && (onSecondScreen || (this.#hasDrawn(recent()) && hasFullScreenProgram(pid))),
		});
	}

	/** `top` sets the terminal up and then measures for a while, with nothing on screen but the line that started it. */
	#hasDrawn(recent: string): boolean {
		const text = stripVTControlCharacters(recent).trimEnd();
		const endsWithEcho = /[\r\n]$/.test(this.#lastTyped) && text.endsWith(this.#lastTyped.trim());
		return text !== "" && !endsWithEcho;
	}

	#scheduleIdleCheck(ms: number): void {
		clearTimeout(this.#idleTimer);
		this.#idleTimer = setTimeout(() => this.#checkForIdle(), ms);
	}

	#checkForIdle(): void {
		const traffic = this.#traffic();
		const { unread, quietMs, userIsTyping } = traffic;
		// This check may run `lsof`, which would hold up a prompt that only waits for its second check.
		const promptIsPending = this.#writtenAtPrompt === traffic.written;
		const worthChecking = unread && !userIsTyping && !promptIsPending && quietMs >= FIRST_IDLE_CHECK_MS;
		const kind = worthChecking ? this.#idleKind(traffic) : undefined;
		if (kind) {
			this.#knownServer ||= kind === "server";
			this.#report(kind);
			return;
		}
		const gapMs = Math.min(MAX_GAP_MS.idle, Math.max(FIRST_IDLE_CHECK_MS, quietMs / 4));
		this.#scheduleIdleCheck(worthChecking ? gapMs : Math.max(20, FIRST_IDLE_CHECK_MS - (unread ? quietMs : 0)));
	}

	/** Two checks must find it at rest, with no output and next to no processor time between them. */
	#idleKind({ written, quietMs, recent }: Traffic): IdleKind | undefined {
		const activity = inspectActivity(this.#child.pid);
		const last = this.#lastIdleCheck;
		const at = performance.now();
		this.#lastIdleCheck = activity && { written, cpuMs: activity.cpuMs, runsClient: activity.runsClient, at };
		if (!activity || last?.written !== written || activity.cpuMs - last.cpuMs > (at - last.at) * IDLE_CPU_SHARE)
			return undefined;
		return idleKind({
			command: `${this.#command}\n${this.#lastTyped}`,
			recent: untilCursor(recent()),
			quietMs,
			// A client that has only just got its answer has no connection any more, and has not printed yet.
			activity: { ...activity, runsClient: activity.runsClient || last.runsClient },
			drewOnPipe: !this.#child.terminal && jumpsToCell(recent()),
			knownServer: this.#knownServer,
			leastQuietMs: this.#repeatedWaitMs / 10,
		});
	}
}
