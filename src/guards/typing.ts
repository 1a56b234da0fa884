/** What is typed into a session, as Pi's `bash`. A guard sees a line when it is entered, however many calls typed it. */
import { resolve } from "node:path";
import { expandHome } from "../common/paths.ts";
import { bashEquivalents } from "./command.ts";
import { cannotApplyRewrite, type Equivalent } from "./equivalent.ts";

export interface ShellSession {
	command: string;
	/** Where it started, or where a plain typed `cd` has led since. */
	folder: string;
	/** Typed by earlier calls and not yet entered. The terminal still holds it. */
	unentered: string;
	/** The lines entered last, which further output is taken to come from. */
	lastEntered?: string;
}

export type ShellSessions = Map<number, ShellSession>;

/** Enter, Ctrl+D and readline's Ctrl+O all hand a line to the program. */
const ENTER_KEYS = "\n\r\x04\x0f";
/** Ctrl+C and Ctrl+U. */
const DISCARD_KEYS = "\x03\x15";
const ERASE_KEYS = "\b\x7f";
const RUNS_A_SHELL = /(^|[\s/])((ba|z|da|k|a|fi)?sh|pwsh|ssh|su|sudo|tmux|screen)(\.exe)?(\s|$)/;

/** Follows a terminal's line editing: the lines that `chars` enters, and the text that it leaves on the line. */
export function typeInto(unentered: string, chars: string): { entered: string; unentered: string } {
	const lines: string[] = [];
	let line = [...unentered];
	for (const key of chars.replaceAll("\r\n", "\n")) {
		if (ENTER_KEYS.includes(key)) lines.push(line.join(""));
		if (ENTER_KEYS.includes(key) || DISCARD_KEYS.includes(key)) line = [];
		else if (ERASE_KEYS.includes(key)) line.pop();
		else line.push(key);
	}
	return { entered: lines.join("\n"), unentered: line.join("") };
}

export function typingEquivalents(
	input: Record<string, unknown>,
	session: ShellSession | undefined,
	cwd: string,
): Equivalent[] {
	const earlier = session?.unentered ?? "";
	const { entered, unentered } = typeInto(earlier, String(input.chars ?? ""));
	const asBash = (lines: string) =>
		lines.trim() === ""
			? []
			: bashEquivalents(lines, session?.folder ?? cwd, cwd, (to, cd) => rewrite(lines, to.replace(cd, "")));

	function rewrite(lines: string, rewritten: string): void {
		// Hooks that put a prefix or wrapper on every command mean a shell. In Python or at a y/n prompt it would be junk.
		const wraps = withoutQuoting(rewritten).includes(withoutQuoting(lines));
		if (wraps && session && !RUNS_A_SHELL.test(session.command)) return;
		if (earlier)
			throw cannotApplyRewrite("a line whose start was typed earlier", "Clear it with \\u0015 and type it whole.");
		input.chars = `${rewritten}\n${unentered}`;
	}

	// The earlier keys may have gone to a program that has ended since, as `q` does to a pager.
	// So guards see the line both with and without them.
	const alone = earlier ? asBash(typeInto("", String(input.chars ?? "")).entered) : [];
	return [...asBash(entered), ...alone.map((equivalent) => ({ ...equivalent, coveredBy: () => true }))];
}

const withoutQuoting = (text: string) => text.replace(/["'\\]/g, "");

/** Remembers what a call typed, once every guard has let it through. */
export function recordTyping(input: Record<string, unknown>, sessions: ShellSessions): void {
	const session = sessions.get(Number(input.session_id));
	if (!session) return;
	const { entered, unentered } = typeInto(session.unentered, String(input.chars ?? ""));
	session.unentered = unentered;
	if (entered.trim() !== "") session.lastEntered = entered;
	for (const [, folder = ""] of entered.matchAll(/^\s*cd +([^\s;&|$"'-][^\s;&|$"']*)\s*$/gm))
		session.folder = resolve(session.folder, expandHome(folder));
}
