/** Decides whether a program on a terminal waits for input. A wrong yes costs a model turn, so doubt means no. */
import type { Foreground } from "./foreground.ts";

export interface Signs {
	/** Undefined where the system does not say what the program is blocked on. */
	foreground: Foreground | undefined;
	/** Line editing or echo is off. */
	raw: boolean;
	/** The line that the cursor is on. */
	line: string;
	/** Since the last input or output. */
	quietMs: number;
	/** The program has written something that the caller has not seen. */
	unread: boolean;
}

/** Endings that ask for input, and that a progress line does not have. */
const PROMPT =
	/([$#❯›»?]|(?<![=-]{2})>|(?<![\d.] ?)%|[[(]y(es)?\/no?[\])]:?|pass(word|phrase|code)[^:]*:) ?$|^(\.{3}:?|\||\(\w+\+*\)|In \[\d+\]:) $|^\? \S/i;

export function isWaiting({ foreground, raw, line, quietMs, unread }: Signs): boolean {
	const prompts = unread && PROMPT.test(line);
	if (!foreground) return prompts && raw && quietMs >= 100;
	if (!foreground.reader) return false;
	if (foreground.expecting) return prompts && (raw || foreground.reader === "blocked");
	if (prompts) return true;
	// Nothing but a key can wake it. The pause lets input and output that are still inside the terminal arrive.
	return quietMs >= (foreground.reader === "blocked" ? (unread ? 15 : 50) : raw || line !== "" ? 150 : Infinity);
}
