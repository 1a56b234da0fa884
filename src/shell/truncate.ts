/** Codex's token estimate, and its way of cutting text down to a head and a tail. */
import { BYTES_PER_TOKEN, firstBytes, lastBytes } from "../common/cut.ts";

export const DEFAULT_OUTPUT_TOKENS = 10_000;
const WARNING = /^Warning: truncated output .*\n(?:Total output lines: (\d+)|.*)\n\n/;

/** Text whose middle may be gone already. Without a gap, `head` is all of it. */
export interface GappedText {
	head: string;
	omittedBytes: number;
	tail: string;
}

export interface Fitted {
	text: string;
	/** Of the whole text, before any cut. */
	tokens: number;
	cut: boolean;
}

export function countTokens(text: string): number {
	return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

/** Text over the budget keeps its head and tail, under two lines that give the true size. */
export function truncate(text: string, maxTokens: number): string {
	return fit({ head: text, omittedBytes: 0, tail: "" }, maxTokens).text;
}

export function fit({ head, omittedBytes, tail }: GappedText, maxTokens: number): Fitted {
	const bytes = Buffer.byteLength(head) + omittedBytes + Buffer.byteLength(tail);
	const tokens = Math.ceil(bytes / BYTES_PER_TOKEN);
	if (omittedBytes === 0 && tokens <= maxTokens) return { text: head + tail, tokens, cut: false };

	const whole = omittedBytes === 0 ? head + tail : undefined;
	const half = (Math.floor(maxTokens) * BYTES_PER_TOKEN) / 2;
	const [first, last] = [firstBytes(whole ?? head, half), lastBytes(whole ?? tail, half)];
	const size = whole === undefined ? gapNote(omittedBytes) : `Total output lines: ${countLines(whole)}`;
	const kept = whole === undefined ? countTokens(first + last) : Math.floor(maxTokens);
	const warning = `Warning: truncated output (original token count: ${tokens})`;
	return { text: `${warning}\n${size}\n\n${first}…${tokens - kept} tokens truncated…${last}`, tokens, cut: true };
}

/** Takes the warning off a text, and gives the number of lines before any cut where that is known. */
export function withoutWarning(text: string): { body: string; lines: number | undefined } {
	const [warning, lines] = WARNING.exec(text) ?? [];
	if (!warning) return { body: text, lines: countLines(text.trimEnd()) };
	return { body: text.slice(warning.length), lines: lines ? Number(lines) : undefined };
}

export function gapNote(omittedBytes: number): string {
	return `... ${omittedBytes} bytes omitted ...`;
}

function countLines(text: string): number {
	let lines = text.endsWith("\n") ? 0 : 1;
	for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
	return lines;
}
