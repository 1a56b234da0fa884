/** Decides whether a program on a terminal waits for input. A wrong yes costs a model request, so doubt means no. */
import type { Foreground } from "./foreground.ts";

/** The two functions are asked last, because they may have to run `ps`. */
export interface PromptSigns {
	/** Undefined where the system does not say what the program is blocked on. */
	foreground: Foreground | undefined;
	/** Line editing or echo is off. */
	raw: boolean;
	/** The end of what a person would see, as far as the cursor. */
	screen: string;
	/** Since the last input or output. */
	quietMs: number;
	/** The program has written something that the caller has not seen. */
	unread: boolean;
	/** A poll has already returned at this point, with nothing new. */
	repeated: boolean;
	/** Whether the programs in front neither compute nor run `sleep`. */
	rests(): boolean;
	/** Whether a program such as `vim` or `top` draws the whole screen. */
	drawsScreen(): boolean;
}

/** Last lines that ask for input, whatever else the program has going. */
const QUESTIONS = [
	/(\?( [[(].*[\])])?|[[(]y(es)?\/no?[\])]:?|pass(word|phrase|code)[^:]*:) ?$/i,
	/^(\.{3}:?|\||\(\w+\+*\)|In \[\d+\]:) $/,
];
/** The prompts of shells and REPLs, and labels such as `Name: ` or `version: (1.0.0) `. Progress can look like both. */
const PROMPT = /([$❯›»]|(?<!#)#|(?<![=-]{2})>|(?<![\d.] ?)%) ?$/;
const LABEL = /\S ?:( [[(].*[\])])? ?$|^(enter|type|press|choose|select|please) /i;
const PROGRESS = /^\W*(\w+ing|progress|status)[ :.…>]/i;
/** How the common prompt libraries head a question, whose choices may follow on further lines. */
const MENU = /^[?◆] +\S/m;

/** How long each kind of evidence must stand. Input and output can still be on their way through the terminal. */
const QUIET_MS = { answered: 15, silent: 50, textAlone: 100, polling: 150, menu: 300 };

export function waitsForInput(signs: PromptSigns): boolean {
	const { raw, unread, quietMs } = signs;
	// A full-screen program has timers of its own. What it has drawn is its answer.
	return showsPrompt(signs) || (raw && unread && quietMs >= QUIET_MS.polling && signs.drawsScreen() && signs.rests());
}

function showsPrompt({ foreground, raw, screen, quietMs, unread, repeated, rests }: PromptSigns): boolean {
	if (foreground && !foreground.reader) return false;
	// With nothing to report, the caller is waiting for a job's output or for the user's keys.
	if (!unread && (repeated || foreground?.jobs)) return false;

	const line = screen.slice(screen.lastIndexOf("\n") + 1);
	const endsIn = (pattern: RegExp) => unread && pattern.test(line) && !PROGRESS.test(line);
	const prompts = endsIn(PROMPT) || (unread && QUESTIONS.some((question) => question.test(line)));
	const menu = unread && raw && quietMs >= QUIET_MS.menu && MENU.test(screen);
	if (!foreground) return (menu || prompts || endsIn(LABEL)) && quietMs >= QUIET_MS.textAlone && rests();

	const blocked = foreground.reader === "blocked";
	if (foreground.expecting !== "nothing") {
		const labels = endsIn(LABEL) && (blocked || foreground.expecting === "timers") && quietMs >= QUIET_MS.polling;
		return menu || labels || (prompts && (raw || blocked));
	}
	if (prompts || endsIn(LABEL)) return true;
	if (blocked) return quietMs >= (unread ? QUIET_MS.answered : QUIET_MS.silent);
	return (raw || line !== "") && quietMs >= QUIET_MS.polling;
}
