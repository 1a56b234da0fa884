/**
 * A small terminal emulator for output that redraws its own lines, such as progress bars and menus. Unlike a terminal's,
 * its lines never scroll away. Programs that draw a whole screen get a full emulator (`full-screen`).
 */
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject

export const TERMINAL = { cols: 80, rows: 24 };
/** An escape of our own, which no program sends: go to a new line, unless the cursor is at the start of one. */
export const BEGIN_LINE = "\x1b#0";

export const CONTROL_CHARACTER = /[\r\b\x07\x1b]/;
/** A cursor command with its arguments, any other escape, one control character, or a run of text. */
const TOKEN =
	/\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\r\n\b\x07]|[^\r\n\b\x07\x1b]{1,1000}/g;
/** A longer line wraps, as on a terminal, so that a redraw neither erases nor copies all of it. */
const WIDTH = 1_000;
/** Ends a stored line that the next one continues. No stored line holds a line feed otherwise. */
const WRAPPED = "\n";
/** How far a cursor jump may pad a line or a screen, so that a few bytes cannot grow into megabytes. */
const MAX_COLUMN = 200;
const MAX_REPLACED_LINES = 100;

export class Page {
	/** Lines as they were before part of them was overwritten or erased. Only the first few are kept. */
	readonly replaced = new Set<string>();
	#lines = [""];
	#row = 0;
	#column = 0;
	/** The first line of the screen. Clearing the screen keeps what was there, as scrollback does. */
	#top = 0;
	#savedCursor: [row: number, column: number] = [0, 0];
	/** The topmost line that the cursor has been on since `markSeen`. `text` starts there. */
	#firstUnseenRow = 0;

	/** Adds text, acting on its control characters. */
	draw(text: string): this {
		for (const [token, args, command] of text.matchAll(TOKEN)) {
			if (command) this.#command(command, args ?? "");
			else this.#put(token);
		}
		return this;
	}

	/** From here on, `text` leaves out the lines above the cursor, unless the cursor goes back to them. */
	markSeen(): void {
		this.replaced.clear();
		this.#firstUnseenRow = this.#row;
	}

	#put(token: string): void {
		if (token === "\n" || (token === BEGIN_LINE && this.#column > 0)) this.#move(this.#row + 1, 0, true);
		else if (token === "\r") this.#column = 0;
		else if (token === "\b") this.#column = Math.max(0, this.#column - 1);
		else if (token === "\x1b7") this.#command("s", "");
		else if (token === "\x1b8") this.#command("u", "");
		else if (token === "\x1bM") this.#command("A", "");
		else if (token === "\x1bc") this.#command("J", "2");
		else if (!CONTROL_CHARACTER.test(token.charAt(0))) this.print(token);
	}

	#command(name: string, args: string): void {
		if (/^[<-?]/.test(args)) return;
		const [first = 0, second = 0] = args.split(";").map((arg) => Number.parseInt(arg, 10) || 0);
		const count = Math.max(1, first);
		const [row, column] = [this.#row, this.#column];
		if (name === "A" || name === "F") this.#move(row - count, name === "A" ? column : 0);
		else if (name === "B" || name === "E") this.#move(row + count, name === "B" ? column : 0);
		else if (name === "C") this.#move(row, column + count);
		else if (name === "D") this.#move(row, column - count);
		else if (name === "G") this.#move(row, count - 1);
		else if (name === "H" || name === "f") this.#move(this.#screenTop() + count - 1, second - 1);
		else if (name === "s") this.#savedCursor = [row, column];
		else if (name === "u") this.#move(...this.#savedCursor);
		else if (name === "K") this.#eraseLine(first);
		else if (name === "J") this.#eraseScreen(first);
	}

	text(): string {
		while (this.#lines.length - 1 > this.#row && this.#lines.at(-1) === "") this.#lines.pop();
		// Blanks past the cursor only wiped out what was there.
		const line = this.#line();
		this.#lines[this.#row] = line.slice(0, Math.max(this.#column, line.trimEnd().length));
		const last = this.#lines.length - 1 - this.#firstUnseenRow;
		const ended = (each: string, at: number) =>
			each.includes(WRAPPED) ? each.replace(WRAPPED, "") : at < last ? `${each}\n` : each;
		return this.#lines.slice(this.#firstUnseenRow).map(ended).join("").toWellFormed();
	}

	#line(): string {
		return this.#lines[this.#row] ?? "";
	}

	#noteReplaced(part: string, line: string): void {
		if (this.replaced.size < MAX_REPLACED_LINES && part.trim()) this.replaced.add(line.trim());
	}

	#screenTop(): number {
		return Math.max(this.#top, this.#lines.length - TERMINAL.rows);
	}

	/** Adds part of a line as it is, control characters included. */
	print(text: string): void {
		const line = this.#line();
		const covered = line.slice(this.#column, this.#column + text.length);
		if (!text.startsWith(covered)) this.#noteReplaced(covered, line);
		const before = line.slice(0, this.#column).padEnd(this.#column);
		this.#column += text.length;
		const wraps = this.#column >= WIDTH;
		this.#lines[this.#row] = before + text + (wraps ? WRAPPED : line.slice(this.#column));
		if (wraps) this.#move(this.#row + 1, 0, true);
	}

	#move(row: number, column: number, scrolls = false): void {
		const bottom = scrolls ? row : Math.max(this.#lines.length, this.#top + TERMINAL.rows) - 1;
		this.#row = Math.max(this.#top, Math.min(row, bottom));
		this.#firstUnseenRow = Math.min(this.#firstUnseenRow, this.#row);
		while (this.#lines.length <= this.#row) this.#lines.push("");
		this.#column = Math.max(0, Math.min(column, Math.max(MAX_COLUMN, this.#line().length)));
	}

	#eraseLine(mode: number): void {
		const line = this.#line();
		this.#noteReplaced(mode === 0 ? line.slice(this.#column) : line, line);
		if (mode === 0) this.#lines[this.#row] = line.slice(0, this.#column);
		else this.#lines[this.#row] = mode === 1 ? line.slice(this.#column + 1).padStart(line.length) : "";
		this.#move(this.#row, this.#column);
	}

	#eraseScreen(mode: number): void {
		if (mode === 0) {
			for (const line of this.#lines.splice(this.#row + 1)) this.#noteReplaced(line, line);
			this.#eraseLine(0);
		} else if (mode === 2) {
			while (this.#lines.length > this.#top && this.#lines.at(-1) === "") this.#lines.pop();
			this.#top = this.#lines.length;
			this.#move(this.#top, 0);
		}
	}
}
