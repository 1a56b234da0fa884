/**
 * The screen of a program such as `vim`, `less` or `top`. Its output changes single cells and means nothing as a stream,
 * so a terminal emulator works out what is shown. The emulator loads only once there is such a screen to read.
 */
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
import type { IBuffer, Terminal } from "@xterm/headless";
import { TERMINAL } from "./page.ts";
import { Tail } from "./tail.ts";

/** A switch to or from the terminal's second (alternate) screen, which only full-screen programs use, or a cursor jump. */
const SCREEN_CONTROL = /\x1b\[(?:\?(?:1049|1047|47)([hl])|[\d;]*H)/g;
export const jumpsToCell = (output: string) => /\x1b\[\d+;\d+H/.test(output);
const UNFINISHED_CONTROL = /\x1b(?:\[[?\d;]*)?$/;
const MAX_UNDRAWN_BYTES = 512 * 1024;
const SCROLLBACK_LINES = 1_000;

export interface ScreenText {
	text: string;
	/** Counted from 1, in the lines of `text`. */
	cursor: { line: number; column: number };
}

export class FullScreen {
	/** The terminal shows its second screen. */
	onSecondScreen = false;
	readonly #knownProgramRuns: () => boolean;
	/** Output that the emulator has not been given. */
	#undrawn = new Tail(MAX_UNDRAWN_BYTES);
	#emulator: Promise<Terminal> | undefined;
	#unfinishedControl = "";
	#sinceLastRead = { switched: false, jumped: false };
	/** What the first screen showed at the last read. */
	#firstScreenRead = "";

	/** `knownProgramRuns` says whether a known full-screen program has the terminal. It is slow, so it is asked last. */
	constructor(knownProgramRuns: () => boolean) {
		this.#knownProgramRuns = knownProgramRuns;
	}

	push(bytes: Uint8Array): void {
		this.#undrawn.push(bytes);
		if (!this.#unfinishedControl && !bytes.includes(0x1b)) return;
		const text = this.#unfinishedControl + Buffer.from(bytes).toString("latin1");
		this.#unfinishedControl = UNFINISHED_CONTROL.exec(text.slice(-16))?.[0] ?? "";
		for (const [, switched] of text.matchAll(SCREEN_CONTROL)) {
			if (switched) this.onSecondScreen = switched === "h";
			this.#sinceLastRead[switched ? "switched" : "jumped"] = true;
		}
	}

	/** Whether the unread output must be shown as a screen. Shells and progress bars jump too, so a jump alone is not enough. */
	get inUse(): boolean {
		const { switched, jumped } = this.#sinceLastRead;
		if (this.onSecondScreen || switched || (jumped && this.#emulator)) return true;
		return Boolean(jumped || this.#emulator) && this.#knownProgramRuns();
	}

	/** The rows that the screen shows now, leaving the output unread. */
	peek(): Promise<string> {
		return this.#afterDrawing(({ buffer }) => linesOf(buffer.active, buffer.active.baseY).join("\n").trimEnd());
	}

	/** The lines that scrolled away since the last read, then the screen. Undefined when the output is an ordinary stream. */
	read(): Promise<ScreenText> | undefined {
		const { inUse } = this;
		this.#sinceLastRead = { switched: false, jumped: false };
		if (inUse) return this.#afterDrawing((emulator) => this.#describe(emulator));
		this.#undrawn = new Tail(MAX_UNDRAWN_BYTES);
		this.#emulator = undefined;
		return undefined;
	}

	#describe(emulator: Terminal): ScreenText {
		const { active, normal } = emulator.buffer;
		const firstScreen = linesOf(normal, 0).join("\n").trimEnd();
		// What was printed before the program took over is hidden behind the second screen, and is shown once.
		const hidden = active.type === "alternate" && firstScreen !== this.#firstScreenRead ? firstScreen : "";
		this.#firstScreenRead = firstScreen;
		const above = hidden ? hidden.split("\n") : [];
		const text = [...above, ...linesOf(active, 0)].join("\n").trimEnd();
		const cursor = { line: above.length + active.baseY + active.cursorY + 1, column: active.cursorX + 1 };
		const CLEAR_SCROLLBACK = "\x1b[3J";
		if (active.baseY > 0) emulator.write(CLEAR_SCROLLBACK);
		return { text, cursor };
	}

	/** Gives the emulator the new output, and then calls `inspect` with it. */
	async #afterDrawing<T>(inspect: (emulator: Terminal) => T): Promise<T> {
		// On a dumb terminal, vim clears the screen with a form feed.
		const bytes = Buffer.from(this.#undrawn.bytes().toString("latin1").replaceAll("\f", "\x1b[H\x1b[2J"), "latin1");
		this.#undrawn = new Tail(MAX_UNDRAWN_BYTES);
		this.#emulator ??= import("@xterm/headless").then(
			({ Terminal }) => new Terminal({ ...TERMINAL, scrollback: SCROLLBACK_LINES, allowProposedApi: true }),
		);
		const emulator = await this.#emulator;
		return new Promise((resolve) => emulator.write(bytes, () => resolve(inspect(emulator))));
	}
}

function linesOf(buffer: IBuffer, firstRow: number): string[] {
	const line = (row: number) =>
		buffer
			.getLine(firstRow + row)
			?.translateToString()
			.trimEnd() ?? "";
	return Array.from({ length: buffer.length - firstRow }, (_, row) => line(row));
}
