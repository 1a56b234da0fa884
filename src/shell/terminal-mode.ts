/** How a terminal treats its input at the moment, and what must be sent to it for the text that the model types. */

export interface TerminalMode {
	/** The terminal collects whole lines, and hands each to the program when it ends. */
	editsLines: boolean;
	/** The program is known to read single keys, or to have turned echo off. */
	raw: boolean;
}

const ECHO = 0x8;

/** `localFlags` are termios's. Windows' ConPTY has none and reports 0, which must not be taken for a raw terminal. */
export function terminalMode(localFlags: number, platform = process.platform): TerminalMode {
	if (platform === "win32") return { editsLines: false, raw: false };
	const ICANON = platform === "linux" ? 0x2 : 0x100;
	const editsLines = (localFlags & ICANON) !== 0;
	return { editsLines, raw: !editsLines || !(localFlags & ECHO) };
}

/** Models end a line with LF, but the Enter key sends CR, and a program that reads single keys may take only that. */
export function withEnterKey(text: string, { raw }: TerminalMode, platform = process.platform): string {
	if (platform === "win32") return text.replace(/\r?\n/g, "\r");
	// Several lines keep their LF, because the later ones may reach another program, which reads whole lines.
	return raw ? text.replace(/^([^\r\n]*)\r?\n$/, "$1\r") : text;
}

/** A terminal that edits lines silently drops the rest of a long one. Ctrl+D in mid-line passes on what it holds. */
export function splitLongLines(text: string, { editsLines }: TerminalMode, platform = process.platform): string {
	if (!editsLines) return text;
	const MAX_CANON = platform === "linux" ? 4096 : 1024;
	return text.replace(/[^\r\n\cD]+/g, (line) =>
		Buffer.byteLength(line) < MAX_CANON ? line : line.replace(/.{250}(?=.)/gsu, "$&\x04"),
	);
}
