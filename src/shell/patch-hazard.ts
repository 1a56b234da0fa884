/**
 * Whether a shell may be given a command that holds a patch. It may only if each patch lies, as literal text, within
 * one quoted word or within heredocs. Anything else does harm: run as a command, `+const pick = c => config` empties
 * the file `config`, and an expanded `$name` writes a wrong file that is reported as a success.
 */
import { escapedOpenings, patchLines, patchSpans } from "./patch-spans.ts";
import { type Command, type Passage, posixPassages, powerShellPassages, type Span } from "./quoting.ts";
import { shellName } from "./shell-name.ts";

const HAZARDS = {
	unenclosed: "the shell would take this patch's lines for commands",
	cutOff: "a heredoc ends before this patch does, so the shell may take the remaining lines for commands",
	quoting: "the shell would drop quotes or backslashes from this patch, or take its lines for commands",
	expansion: "the shell would expand a $, a backtick or a backslash in this patch",
};
const POSIX_SHELL = /^(ba|z|da|a|m?k)?sh$/;
const SCRIPT_FLAG = /^-[a-z]*c$/;
const ESCAPED_CHANGE = /\\n(?:@@|[+-])/;
/** A word that holds its patch to the end, or else to the end of one of its lines. */
const WHOLE_PIECE = /\*\*\* End Patch|\\n['"]$/;

/** Who reads the command. We read a lone `apply_patch` ourselves, and expand nothing in its heredoc. */
export type Reader = "posix" | "powershell" | "pi-codex";

/** What would go wrong, or undefined if the command holds no patch or encloses each one safely. */
export function patchHazard(command: string, reader: Reader): string | undefined {
	const patches = patchSpans(command);
	const openings = escapedOpenings(command);
	if (patches.length + openings.length === 0) return undefined;
	const passages = reader === "powershell" ? powerShellPassages(command) : posixPassages(command);
	for (const patch of patches) {
		// The innermost one: a heredoc may lie in a `$(…)` within a word.
		const opener = passages.find((each) => contains(each, { start: patch.start, end: patch.start + 1 }));
		if (opener?.kind === "heredoc" && opener.end < patch.end) {
			const hazard = splitPatchHazard(patchLines(command, patch), opener, passages);
			if (hazard) return hazard;
			continue;
		}
		const holder = passages.find((each) => contains(each, patch));
		if (!holder) return HAZARDS[passages.some((each) => quotesStartOf(each, patch)) ? "quoting" : "unenclosed"];
		const isTakenAsWritten = reader === "pi-codex" && holder.kind === "heredoc";
		const alteration = isTakenAsWritten ? undefined : holder.alterations.find((each) => overlap(each, patch));
		if (alteration) return HAZARDS[alteration.kind];
		const inScript = isScript(holder) ? patchHazard(holder.value, reader) : undefined;
		if (inScript) return inScript;
	}
	return oneLineHazard(command, openings, passages, reader);
}

/**
 * For patches with `\n` in place of line breaks. `printf` may build one from pieces and variables, so its text need not
 * be literal. But it must open within quotes, and a quote in one of its lines must not let the rest out.
 */
function oneLineHazard(command: string, openings: Span[], passages: Passage[], reader: Reader): string | undefined {
	const holders = new Set(openings.map((opening) => passages.find((each) => contains(each, opening))));
	for (const holder of holders) {
		if (!holder) return HAZARDS.unenclosed;
		const written = command.slice(holder.start, holder.end);
		const endsInChange = holder.kind === "word" && ESCAPED_CHANGE.test(written) && !WHOLE_PIECE.test(written);
		if (endsInChange && command.includes("*** End Patch", holder.end)) return HAZARDS.quoting;
		// What a command prints into a shell may have real line breaks by then.
		const inScript = isScript(holder) && !holder.command.pipesTo ? patchHazard(holder.value, reader) : undefined;
		if (inScript) return inScript;
	}
	return undefined;
}

/**
 * For a patch that goes on after the heredoc that opens it. `cat` may print a patch in pieces, with commands between
 * them. But a piece that has a `<<` of its own was probably cut off by a line that is meant for the patched file.
 */
function splitPatchHazard(lines: Span[], opener: Passage, passages: Passage[]): string | undefined {
	const { words, pipesTo } = opener.command;
	if (pipesTo || !words.some(({ value }) => value === "cat") || opener.value.includes("<<")) return HAZARDS.cutOff;
	const pieces = passages.filter((each) => each.kind === "heredoc" && !isScript(each));
	for (const line of lines) {
		const piece = pieces.find((each) => contains(each, line));
		if (!piece) return HAZARDS.cutOff;
		const alteration = piece.alterations.find((each) => overlap(each, line));
		if (alteration) return HAZARDS[alteration.kind];
	}
	return undefined;
}

const contains = (outer: Span, inner: Span) => outer.start <= inner.start && inner.end <= outer.end;
const overlap = (a: Span, b: Span) => a.start < b.end && b.start < a.end;
const quotesStartOf = (word: Passage, patch: Span) =>
	word.kind === "word" && word.start < patch.start && patch.start < word.end;

/** Whether a second shell runs the passage, as in `bash -lc '…'`, `eval '…'`, `sh <<'E'` or `echo '…' | sh`. */
function isScript(passage: Passage): boolean {
	const { words, pipesTo } = passage.command;
	if (pipesTo && runsItsInput(pipesTo)) return true;
	const position = words.indexOf(passage);
	if (position < 0) return runsItsInput(passage.command);
	const before = words.slice(0, position);
	return before[0]?.value === "eval" || (before.some(isShell) && SCRIPT_FLAG.test(before.at(-1)?.value ?? ""));
}

/** A shell that is given neither a script's file nor `-c`. */
function runsItsInput({ words }: Command): boolean {
	const shell = words.findIndex(isShell);
	const args = words.slice(shell + 1).map(({ value }) => value);
	return shell >= 0 && args.every((arg) => /^(-|\d$|pipefail$)/.test(arg) && !SCRIPT_FLAG.test(arg));
}

function isShell({ value }: Passage): boolean {
	return POSIX_SHELL.test(shellName(value));
}
