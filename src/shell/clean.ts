/** Reduces terminal output to the text that a person would be left looking at. */
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject

const COLOURS = /\x1b\[[\d;:]*m/g;
const ACTIVE = /[\r\b\x07\x1b]/;
const GOES_UP = /\x1b\[\d*[AF]/;
/** A cursor command with its arguments, any other escape, one control character, or a run of text. */
const TOKEN =
	/\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\r\n\b\x07]|[^\r\n\b\x07\x1b]{1,1000}/g;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;

/** How zsh and fish make sure that a prompt starts a line: a mark, then blanks that wrap if output went before. */
const FRESH_LINE = /[%#⏎] {78,79}\r⏎? \r/g;
/** Stands for that on the page. No program sends it. */
const BEGIN_LINE = "\x1b#0";

/** A longer line wraps, as on a terminal, so that a redraw neither erases nor copies all of it. */
const WIDTH = 1_000;
/** How far a cursor jump may pad a line or a screen, so that a few bytes cannot grow into megabytes. */
const MAX_COLUMN = 200;
export const TERMINAL = { cols: 80, rows: 24 };

/** A menu redraws only what has changed, so lines that `output` goes back to are taken from the output `before` it. */
export function clean(output: string, before = ""): string {
	const text = plain(output);
	if (!ACTIVE.test(text)) return text;
	const page = new Page();
	if (GOES_UP.test(text)) page.write(plain(before)).markSeen();
	return page.write(text).text();
}

/** The same as far as the cursor, which is where a prompt ends. */
export function untilCursor(output: string): string {
	const text = plain(output);
	return ACTIVE.test(text) ? new Page().write(`${text}\x1b[J`).text() : text;
}

function plain(output: string): string {
	return ACTIVE.test(output) ? output.replace(COLOURS, "").replaceAll("\r\n", "\n") : output;
}

/** The length of an escape sequence that the text ends in the middle of. */
export function unfinishedEscape(text: string): number {
	return UNFINISHED_ESCAPE.exec(text)?.[0].length ?? 0;
}

/** Lines that never scroll away. One that wraps ends in a carriage return. */
class Page {
	#lines = [""];
	#row = 0;
	#column = 0;
	/** The first line of the screen. Clearing the screen keeps what was there, as scrollback does. */
	#top = 0;
	#saved: [row: number, column: number] = [0, 0];
	/** The first line that the cursor has been on since the page was last seen. */
	#unseen = 0;

	write(text: string): this {
		for (const [token, args, command] of text.replace(FRESH_LINE, BEGIN_LINE).matchAll(TOKEN)) {
			if (command) this.#command(command, args ?? "");
			else this.#put(token);
		}
		return this;
	}

	markSeen(): void {
		this.#unseen = this.#row;
	}

	#put(token: string): void {
		if (token === "\n" || (token === BEGIN_LINE && this.#column > 0)) this.#move(this.#row + 1, 0, true);
		else if (token === "\r") this.#column = 0;
		else if (token === "\b") this.#column = Math.max(0, this.#column - 1);
		else if (token === "\x1b7") this.#command("s", "");
		else if (token === "\x1b8") this.#command("u", "");
		else if (token === "\x1bM") this.#command("A", "");
		else if (token === "\x1bc") this.#command("J", "2");
		else if (!ACTIVE.test(token.charAt(0))) this.#print(token);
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
		else if (name === "s") this.#saved = [row, column];
		else if (name === "u") this.#move(...this.#saved);
		else if (name === "K") this.#eraseLine(first);
		else if (name === "J") this.#eraseScreen(first);
	}

	text(): string {
		while (this.#lines.length - 1 > this.#row && this.#lines.at(-1) === "") this.#lines.pop();
		// Blanks past the cursor only wiped out what was there.
		const line = this.#line();
		this.#lines[this.#row] = line.slice(0, Math.max(this.#column, line.trimEnd().length));
		return this.#lines.slice(this.#unseen).join("\n").replace(/\r\n?/g, "").toWellFormed();
	}

	#line(): string {
		return this.#lines[this.#row] ?? "";
	}

	#screenTop(): number {
		return Math.max(this.#top, this.#lines.length - TERMINAL.rows);
	}

	#print(text: string): void {
		const line = this.#line();
		const before = line.slice(0, this.#column).padEnd(this.#column);
		this.#column += text.length;
		const wraps = this.#column >= WIDTH;
		this.#lines[this.#row] = before + text + (wraps ? "\r" : line.slice(this.#column));
		if (wraps) this.#move(this.#row + 1, 0, true);
	}

	#move(row: number, column: number, scrolls = false): void {
		const bottom = scrolls ? row : Math.max(this.#lines.length, this.#top + TERMINAL.rows) - 1;
		this.#row = Math.max(this.#top, Math.min(row, bottom));
		this.#unseen = Math.min(this.#unseen, this.#row);
		while (this.#lines.length <= this.#row) this.#lines.push("");
		this.#column = Math.max(0, Math.min(column, Math.max(MAX_COLUMN, this.#line().length)));
	}

	#eraseLine(mode: number): void {
		const line = this.#line();
		if (mode === 0) this.#lines[this.#row] = line.slice(0, this.#column);
		else this.#lines[this.#row] = mode === 1 ? line.slice(this.#column + 1).padStart(line.length) : "";
		this.#move(this.#row, this.#column);
	}

	#eraseScreen(mode: number): void {
		if (mode === 0) {
			this.#lines.length = this.#row + 1;
			this.#eraseLine(0);
		} else if (mode === 2) {
			while (this.#lines.length > this.#top && this.#lines.at(-1) === "") this.#lines.pop();
			this.#top = this.#lines.length;
			this.#move(this.#top, 0);
		}
	}
}
