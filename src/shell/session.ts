/** One running command: its process, its unread output, and the calls that wait on it. */
import { type OutputOrigin, readable } from "./clean.ts";
import { hasFullScreenProgram } from "./foreground.ts";
import { FullScreen } from "./full-screen.ts";
import { firstCharacter, modelBudget, type Output, OutputBuffer, type OutputFormat, RECENT_BYTES } from "./output.ts";
import { type Pause, PauseDetector, type Traffic } from "./pauses.ts";
import type { Child, ChildEvents, Launch } from "./spawn.ts";
import type { Spool } from "./spool.ts";
import { Tail } from "./tail.ts";
import { withEnterKey } from "./terminal-mode.ts";
import { fit } from "./truncate.ts";

/** After the shell exits, a child may still hold the output. Reading goes on until it pauses, within a limit. */
const DRAIN = { pauseMs: 60, limitMs: 500 };

/** More output than this from a full-screen program is probably one frame after another. */
const FRAME_CHARACTERS = 1_000;
const DUMB_TERMINAL_NOTE =
	"This terminal is dumb. Put TERM=xterm before a full-screen program to get its current screen.";

/** The longest pause between two checks of whether a command still works. */
const MAX_WORK_CHECK_GAP_MS = 1_000;

export interface WaitLimits {
	waitMs: number;
	/** When `waitMs` has passed and the command is visibly working, the wait goes on, at most until this time. */
	whileWorkingMs?: number;
	/** The wait has grown, because the call before this one waited for the same command. */
	repeated?: boolean;
}

/** Why a wait ended. With `asked`, the caller wants the output now. With `cancelled`, it wants none. */
export type WaitEnd = "exit" | "time" | "asked" | "cancelled" | Pause;

interface Hooks {
	/** The process has exited. Output may still come. */
	exited(): void;
	/** The process has exited and all its output has arrived. With `watched`, a waiting call will report the exit. */
	finished(watched: boolean): void;
}

export class Session implements ChildEvents {
	readonly output: OutputBuffer;
	child: Child | undefined;
	/** Set once the process has exited and its output is in. */
	exitCode: number | undefined;
	readonly #command: string;
	readonly #origin: OutputOrigin;
	readonly #hooks: Hooks;
	readonly #screen: FullScreen | undefined;
	#pauses: PauseDetector | undefined;
	#recent = new Tail(RECENT_BYTES);
	#waiters = new Set<(reason: WaitEnd) => void>();
	/** The time of the last input or output. */
	#activeAt = performance.now();
	#exit: { code: number; at: number } | undefined;
	#outputClosed = false;
	#drainTimer: NodeJS.Timeout | undefined;
	#writtenAtLastInput = 0;
	#userIsTyping = false;

	constructor({ command, tty, printsFiles, mayPrintFiles, fullScreen }: Launch, spool: Spool, hooks: Hooks) {
		this.#command = command;
		this.#origin = { tty, printsFiles, mayPrintFiles };
		this.#hooks = hooks;
		this.output = new OutputBuffer(spool, this.#origin);
		const showsProgram = () => (this.child && this.alive ? hasFullScreenProgram(this.child.pid) : fullScreen === true);
		// A file may hold the codes that switch to a full screen.
		this.#screen = tty && !printsFiles ? new FullScreen(showsProgram) : undefined;
	}

	/** False once the process has exited, after which its pid may belong to another process. */
	get alive(): boolean {
		return this.#exit === undefined;
	}

	data(bytes: Uint8Array): void {
		// Output after the exit is dropped. The pipe stays open, because closing it would kill a server left in the background.
		if (this.exitCode !== undefined) return;
		this.output.push(bytes);
		this.#recent.push(bytes);
		this.#screen?.push(bytes);
		this.#activeAt = performance.now();
		this.#pauses?.onOutput();
	}

	end(): void {
		this.#outputClosed = true;
		this.#finishIfDrained();
	}

	exit(code: number): void {
		this.#exit = { code, at: performance.now() };
		this.#pauses?.stop();
		this.#hooks.exited();
		this.#finishIfDrained();
	}

	type(text: string, by: "model" | "user"): void {
		const terminal = this.child?.terminal;
		if (!terminal) return;
		this.#userIsTyping = by === "user" && !/[\r\n\cC\cD]$/.test(text);
		// While another call waits, this text is typed ahead, and may reach a later program that reads whole lines.
		const mode = { ...terminal.mode(), ...(this.#waiters.size > 0 && { raw: false }) };
		this.#pauses?.onInput(text);
		terminal.write(by === "model" ? withEnterKey(text, mode) : text);
		this.#activeAt = performance.now();
		this.#writtenAtLastInput = this.#recent.total;
	}

	/** The latest output, read or not, as a person would see it. */
	async recent(): Promise<string> {
		return this.#screen?.inUse ? this.#screen.peek() : readable(this.#recentRaw(), this.#origin).text;
	}

	/** Hands over what is unread. For a full-screen program, that is its screen. */
	async read(format: OutputFormat): Promise<Output> {
		const screen = this.#screen?.read();
		const output = this.output.take({ ...format, alwaysSave: screen !== undefined }, this.exitCode !== undefined);
		if (!screen) return this.#printsFrames(output) ? { ...output, note: DUMB_TERMINAL_NOTE } : output;
		const { text, cursor } = await screen;
		const fitted = fit({ head: text, omittedBytes: 0, tail: "" }, modelBudget(format.maxTokens));
		const where = this.alive ? ` The cursor is at line ${cursor.line}, column ${cursor.column}.` : "";
		return {
			text: fitted.text,
			tokens: fitted.tokens,
			file: output.file,
			note: `This is the terminal's screen.${where}`,
			isScreen: this.alive,
		};
	}

	wait({ waitMs, whileWorkingMs = 0, repeated }: WaitLimits): Promise<WaitEnd> {
		if (this.exitCode !== undefined) return Promise.resolve("exit");
		const startedAt = performance.now();
		return new Promise((resolve) => {
			const end = (reason: WaitEnd) => {
				clearTimeout(timer);
				this.#waiters.delete(end);
				if (this.#waiters.size === 0) this.#pauses?.stop();
				resolve(reason);
			};
			const endUnlessWorking = () => {
				const waitedMs = performance.now() - startedAt;
				if (waitedMs >= whileWorkingMs || (this.alive && !this.#pauses?.seemsToWork())) end("time");
				else timer = setTimeout(endUnlessWorking, Math.min(waitedMs / 4, MAX_WORK_CHECK_GAP_MS));
			};
			let timer = setTimeout(endUnlessWorking, waitMs);
			this.#waiters.add(end);
			if (!this.child || !this.alive) return;
			this.#pauses ??= new PauseDetector(
				this.child,
				this.#command,
				() => this.#traffic(),
				(pause) => this.endWaits(pause),
			);
			this.#pauses.start(repeated ? waitMs : 0);
		});
	}

	endWaits(reason: WaitEnd): void {
		for (const end of this.#waiters) end(reason);
	}

	/** Whether a program such as `top`, typed into a shell, prints frame after frame because it finds a dumb terminal. */
	#printsFrames({ text }: Output): boolean {
		const suspicious = text.length > FRAME_CHARACTERS || text.includes("terminal is not fully functional");
		return suspicious && this.alive && this.child?.terminal !== undefined && hasFullScreenProgram(this.child.pid);
	}

	#recentRaw(): string {
		const bytes = this.#recent.bytes();
		return bytes.toString("utf8", firstCharacter(bytes));
	}

	#traffic(): Traffic {
		return {
			written: this.#recent.total,
			quietMs: performance.now() - this.#activeAt,
			unread: this.output.size > 0 && this.#recent.total > this.#writtenAtLastInput,
			userIsTyping: this.#userIsTyping,
			onSecondScreen: this.#screen?.onSecondScreen === true,
			recent: () => this.#recentRaw(),
		};
	}

	#finishIfDrained(): void {
		if (!this.#exit || this.exitCode !== undefined) return;
		clearTimeout(this.#drainTimer);
		const { code, at } = this.#exit;
		const left = Math.min(Math.max(at, this.#activeAt) + DRAIN.pauseMs, at + DRAIN.limitMs) - performance.now();
		if (!this.#outputClosed && left > 0) {
			// A late timer runs before pending reads do, so they get their turn first.
			this.#drainTimer = setTimeout(() => setImmediate(() => this.#finishIfDrained()), left);
			return;
		}
		this.exitCode = code;
		this.#hooks.finished(this.#waiters.size > 0);
		this.endWaits("exit");
	}
}
