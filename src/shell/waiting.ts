/** Decides whether a program on a terminal waits for input. A wrong yes costs a model turn, so doubt means no. */
import type { Foreground } from "./foreground.ts";

export interface Signs {
	/** Undefined where the system does not say what the program is blocked on. */
	foreground: Foreground | undefined;
	/** Line editing or echo is off. */
	raw: boolean;
	/** The end of what a person would see. */
	screen: string;
	/** Since the last input or output. */
	quietMs: number;
	/** The program has written something that the caller has not seen. */
	unread: boolean;
}

/** Last lines that ask for input. None of them looks like progress. */
const PROMPTS = [
	/([$❯›»?]|(?<!#)#|(?<![=-]{2})>|(?<![\d.] ?)%) ?$/,
	/([[(]y(es)?\/no?[\])]:?|pass(word|phrase|code)[^:]*:) ?$/i,
	/^(\.{3}:?|\||\(\w+\+*\)|In \[\d+\]:) $/,
];
/** How the common prompt libraries head a question, whose choices may follow on further lines. */
const QUESTION = /^[?◆] +\S/m;

/** How long each kind of evidence must stand. Input and output can still be on their way through the terminal. */
const QUIET_MS = { answered: 15, silent: 50, unconfirmed: 100, polling: 150, question: 300 };

export function isWaiting({ foreground, raw, screen, quietMs, unread }: Signs): boolean {
	if (foreground && !foreground.reader) return false;
	const line = screen.slice(screen.lastIndexOf("\n") + 1);
	const prompts = unread && PROMPTS.some((prompt) => prompt.test(line));
	const asks = unread && raw && quietMs >= QUIET_MS.question && QUESTION.test(screen);
	if (!foreground) return asks || (prompts && raw && quietMs >= QUIET_MS.unconfirmed);
	if (foreground.expecting) return asks || (prompts && (raw || foreground.reader === "blocked"));

	// Nothing but a key can wake it.
	if (prompts) return true;
	if (foreground.reader === "blocked") return quietMs >= (unread ? QUIET_MS.answered : QUIET_MS.silent);
	return (raw || line !== "") && quietMs >= QUIET_MS.polling;
}
