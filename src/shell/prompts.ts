/** Decides whether a program on a terminal waits for input. A mistake costs a model request, so in doubt it does not. */
import type { Foreground } from "./foreground.ts";

/** What is known of the program. `isIdle` and `drawsScreen` are functions, because they may have to run `ps`. */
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
	alreadyReported: boolean;
	/** Whether the foreground programs neither compute nor run `sleep`. */
	isIdle(): boolean;
	/** Whether a program such as `vim` or `top` draws the whole screen. */
	drawsScreen(): boolean;
}

/** Such as `[y/N] `, `y/n ` or `(y/n [n]) `. */
const YES_OR_NO = /\by(es)?\/no?( \[\w+\])?[\])]?:? ?$/i;
/** Last lines that ask for input, whatever else the program has going. */
const QUESTIONS = [
	/([?？]( [[(].*[\])])?|pass(word|phrase|code)[^:]*:|\bto (continue|confirm|proceed):) ?$/i,
	YES_OR_NO,
	/^(\.{3}:?|\||\(\w+\+*\)|In \[\d+\]:) $/,
];
/** The prompts of shells and REPLs, and labels such as `Name: ` or `version: (1.0.0) `. Progress can look like both. */
const PROMPT = /([$❯›»]|(?<!#)#|(?<![=-]{2})>|(?<![\d.] ?)%) ?$/;
const LABEL = /\S ?[:：]( [[(].*[\])])? ?$|^(enter|type|press|choose|select|please) /i;
const PROGRESS = /^\W*(\w+ing|progress|status)[ :.…>]/i;
/** How the common prompt libraries head a question, whose choices may follow on further lines. */
const MENU = /^[?◆] +\S/m;

/** How long the program must have been quiet. The weaker the evidence, the longer, as output may still be on its way. */
const QUIET_MS = {
	/** It is blocked in a read, and has written something new. */
	answered: 15,
	/** It is blocked in a read, and has written nothing new. */
	silent: 50,
	/** Its last line looks like a prompt, and the system tells nothing more. */
	textAlone: 100,
	/** It watches the terminal among other things. */
	polling: 150,
	menu: 300,
};

export function waitsForInput(signs: PromptSigns): boolean {
	const { raw, unread, quietMs } = signs;
	// A full-screen program such as `top` never shows a prompt and always has a timer, so a finished frame counts instead.
	return showsPrompt(signs) || (raw && unread && quietMs >= QUIET_MS.polling && signs.drawsScreen() && signs.isIdle());
}

function showsPrompt({ foreground, raw, screen, quietMs, unread, alreadyReported, isIdle }: PromptSigns): boolean {
	if (foreground && !foreground.reader) return false;
	// With nothing to report, the caller is waiting for a job's output or for the user's keys.
	if (!unread && (alreadyReported || foreground?.jobs)) return false;

	const line = screen.slice(screen.lastIndexOf("\n") + 1);
	const endsIn = (pattern: RegExp) => unread && pattern.test(line) && !PROGRESS.test(line);
	const prompts = endsIn(PROMPT) || (unread && QUESTIONS.some((question) => question.test(line)));
	const menu = unread && raw && quietMs >= QUIET_MS.menu && MENU.test(screen);
	if (!foreground) {
		// As after `echo "Continue? [y/N]"; read answer`.
		const askedOnLineAbove = unread && YES_OR_NO.test(screen.trimEnd());
		return (menu || prompts || askedOnLineAbove || endsIn(LABEL)) && quietMs >= QUIET_MS.textAlone && isIdle();
	}

	const blocked = foreground.reader === "blocked";
	if (foreground.expecting !== "nothing") {
		const labels = endsIn(LABEL) && (blocked || foreground.expecting === "timers") && quietMs >= QUIET_MS.polling;
		return menu || labels || (prompts && (raw || blocked));
	}
	if (prompts || endsIn(LABEL)) return true;
	if (blocked) return quietMs >= (unread ? QUIET_MS.answered : QUIET_MS.silent);
	return (raw || line !== "") && quietMs >= QUIET_MS.polling;
}
