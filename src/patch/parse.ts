/** Reads Codex's patch language. A patch that is cut off or has one unknown line is refused whole. */
import { PatchError, verificationFailure } from "./errors.ts";

export interface HunkLine {
	sign: " " | "-" | "+";
	text: string;
}

export interface Hunk {
	/** The lines named by `@@ <line>`. The hunk lies below the last, and each lies below the one before it. */
	anchors: string[];
	lines: HunkLine[];
	/** Closed by `*** End of File`. */
	atEnd: boolean;
	/** Opened by a unified diff's `@@ -1,2 +1,2 @@`, whose numbers are not trusted. */
	numbered: boolean;
}

export type Section =
	| { kind: "add"; path: string; lines: string[] }
	| { kind: "delete"; path: string }
	| { kind: "update"; path: string; moveTo?: string; hunks: Hunk[] };

const HEADER = /^\*\*\* (Add|Delete|Update) File:\s*(\S.*)$/s;
const MOVE = /^\*\*\* Move to:\s*(\S.*)$/s;
const RANGE = /^@@ -\d+(,\d+)? \+\d+(,\d+)? @@/;
const HEREDOC = /^(?:apply_?patch\s*)?<<-?\s*(['"]?)(\w+)\1\s*$/;
const OPENING_FENCE = /^(`{3,}|~{3,})[\w -]*$/;
const CLOSING_FENCE = /^\s*(`{3,}|~{3,})$/;

export function parsePatch(text: string): Section[] {
	const lines = text.trim().split(/\r?\n/);
	let [at, end] = [0, lines.length - 1];
	if (OPENING_FENCE.test(lines[at] ?? "") && CLOSING_FENCE.test(lines[end] ?? "")) [at, end] = [at + 1, end - 1];
	while (at < end && lines[at]?.trim() === "") at++;
	while (at < end && lines[end]?.trim() === "") end--;
	const delimiter = HEREDOC.exec(lines[at] ?? "")?.[2];
	if (delimiter && delimiter === lines[end]?.trim()) [at, end] = [at + 1, end - 1];
	requireMarker("first", "*** Begin Patch", lines[at++]);
	requireMarker("last", "*** End Patch", lines[end]);

	const sections: Section[] = [];
	while (at < end) {
		const line = lines[at++]?.trim();
		if (!line) continue;
		const [, verb, path] = HEADER.exec(line) ?? [];
		if (!path) {
			const headers = "'*** Add File: <path>', '*** Delete File: <path>' or '*** Update File: <path>'";
			throw invalid(at, `'${line}' is not a section header. Use ${headers}`);
		}
		if (verb === "Delete") {
			sections.push({ kind: "delete", path });
			continue;
		}
		const first = at;
		// In an update, a header behind a space is a line of context.
		while (at < end && !HEADER.test((verb === "Add" ? lines[at]?.trim() : lines[at]) ?? "")) at++;
		const body = lines.slice(first, at);
		while (body.at(-1) === "" || (verb === "Add" && body.at(-1)?.trim() === "")) body.pop();
		sections.push(verb === "Add" ? parseAdd(path, body, first + 1) : parseUpdate(path, body, first + 1));
	}
	if (sections.length === 0) throw new PatchError("patch rejected: empty patch");
	return sections;
}

function requireMarker(position: "first" | "last", marker: string, line = ""): void {
	if (line.trim() === marker) return;
	const quoted = line.slice(0, 200).toWellFormed();
	throw verificationFailure(
		`invalid patch: The ${position} line of the patch must be '${marker}', but it is '${quoted}'`,
	);
}

function invalid(lineNumber: number, detail: string): PatchError {
	return verificationFailure(`invalid hunk at line ${lineNumber}, ${detail}`);
}

function parseAdd(path: string, body: string[], firstNumber: number): Section {
	const stray = body.findIndex((line) => line !== "" && line[0] !== "+");
	if (stray >= 0) throw invalid(firstNumber + stray, `'${body[stray]}' must start with '+' in an added file`);
	return { kind: "add", path, lines: body.map((line) => line.slice(1)) };
}

function parseUpdate(path: string, body: string[], firstNumber: number): Section {
	const moveTo = MOVE.exec(body[0]?.trimEnd() ?? "")?.[1];
	const hunks: Hunk[] = [];
	/** Empty lines not yet known to be context rather than padding. */
	let blanks = 0;
	const open = () => {
		const last = hunks.at(-1);
		if (last?.lines.length === 0) return last;
		const hunk: Hunk = { anchors: [], lines: [], atEnd: false, numbered: false };
		hunks.push(hunk);
		return hunk;
	};
	const takeBlanks = (hunk: Hunk) => {
		for (; blanks > 0; blanks--) hunk.lines.push({ sign: " ", text: "" });
	};

	for (let index = moveTo ? 1 : 0; index < body.length; index++) {
		const line = body[index] ?? "";
		const sign = line[0];
		const current = hunks.at(-1);
		if (sign === undefined) blanks++;
		else if (sign === " " || sign === "-" || sign === "+") {
			const hunk = current && !current.atEnd ? current : open();
			takeBlanks(hunk);
			hunk.lines.push({ sign, text: line.slice(1) });
		} else if (line.startsWith("@@") || (line.trimEnd() === "*** End of File" && current?.lines.length)) {
			if (current && !current.atEnd && current.lines.some((at) => at.sign !== "+")) takeBlanks(current);
			blanks = 0;
			if (current && sign === "*") current.atEnd = true;
			else if (RANGE.test(line)) open().numbered = true;
			else open().anchors.push(...(line.slice(2).trim() ? [line.replace(/^@@ ?/, "")] : []));
		} else throw invalid(firstNumber + index, `'${line}' must start with ' ' (context), '-', '+' or '@@'`);
	}

	const last = hunks.at(-1);
	if (last?.lines.length === 0 && last.anchors.length === 0) hunks.pop();
	if (hunks.length === 0 ? !moveTo : hunks.at(-1)?.lines.length === 0)
		throw invalid(firstNumber - 1, `Update file hunk for path '${path}' is empty`);
	return { kind: "update", path, moveTo, hunks };
}
