/** Makes a command's output readable: colours go and redraws fold, but control characters that may be content stay. */
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject
import { BEGIN_LINE, CONTROL_CHARACTER, Page } from "./page.ts";
import { isRedrawn } from "./redraws.ts";

/** Colours, window titles and links, and the bold and underline of manual pages. */
const DECORATION = /\x1b\[[\d;:]*m|\x1b\]\d+;[^\x07\x1b\n]*(?:\x07|\x1b\\)?|(?<=([^\b\n]))[\b]\1|_[\b](?=[^\b\n])/gu;
/** On a pipe, a CR before a line feed is only a line ending. */
const PIPE_CONTROL_CHARACTER = /[\b\x07\x1b]|\r(?!\n)/;
const GOES_UP = /\x1b\[\d*[AF]/;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
/** What zsh and fish print to start their prompt on a new line: a mark, and blanks that wrap unless the line was empty. */
const FRESH_LINE = /[%#⏎] {78,79}\r⏎? \r/g;

/** Where output came from. */
export interface OutputOrigin {
	tty?: boolean;
	/** The command only prints files, so every control character is content. */
	printsFiles?: boolean;
	/** The command prints files among other things, so a control character may be content. */
	mayPrintFiles?: boolean;
}

export interface Readable {
	text: string;
	/** A redraw replaced text that now shows nowhere. */
	folded: boolean;
}

/**
 * `output` as a person would read it. `before` is the output that was read earlier: a menu moves the cursor up and
 * redraws only what has changed, so its other lines come from there.
 */
export function readable(output: string, origin: OutputOrigin = {}, before = ""): Readable {
	// A terminal turns each LF into CRLF.
	if (origin.printsFiles) return { text: origin.tty ? output.replaceAll("\r\n", "\n") : output, folded: false };
	const text = undecorated(output, origin);
	const mayDraw = origin.tty ? CONTROL_CHARACTER : PIPE_CONTROL_CHARACTER;
	if (!mayDraw.test(text)) return { text, folded: false };

	const page = new Page();
	const earlier = GOES_UP.test(text) ? undecorated(before, origin) : "";
	page.draw(earlier).markSeen();
	for (const [index, line] of text.split("\n").entries()) {
		if (index > 0) page.draw("\n");
		if (mayDraw.test(`${line}\n`) && isRedrawn(line, origin.tty === true)) page.draw(line);
		else page.print(line);
	}
	const shown = page.text();
	return { text: shown, folded: [...page.replaced].some((line) => !shown.includes(line) && !earlier.includes(line)) };
}

/** Readable text for what a script prints, whose origin is unknown. A last line tells the model if text was dropped. */
export function clean(output: string): string {
	const { text, folded } = readable(output);
	if (!folded) return text;
	return `${text}${text.endsWith("\n") ? "" : "\n"}[Redrawn lines show their last state. text(JSON.stringify(string)) shows a string raw.]\n`;
}

/** What a terminal shows as far as its cursor, which is where a prompt ends. */
export function untilCursor(output: string): string {
	const text = undecorated(output, { tty: true });
	return CONTROL_CHARACTER.test(text) ? new Page().draw(`${text}\x1b[J`).text() : text;
}

function undecorated(output: string, { tty }: OutputOrigin): string {
	if (!CONTROL_CHARACTER.test(output)) return output;
	const text = output.replace(DECORATION, "").replace(FRESH_LINE, BEGIN_LINE);
	return tty ? text.replaceAll("\r\n", "\n") : text;
}

/** The length of an escape sequence that the text ends in the middle of. */
export function unfinishedEscape(text: string): number {
	return UNFINISHED_ESCAPE.exec(text)?.[0].length ?? 0;
}
