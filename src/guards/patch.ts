/** A patch as Pi's `write` and `edit`: one call for each added, deleted or updated file, and both ends of a move. */
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { type Hunk, parsePatch, type Section } from "../patch/parse.ts";
import { resolveLikeShell } from "../patch/paths.ts";
import { cannotApplyRewrite, type Equivalent } from "./equivalent.ts";

interface Edit {
	oldText: string;
	newText: string;
}

/** A guard is shown no content for a moved file that is larger. */
const MAX_MOVED_BYTES = 1_000_000;

export function patchEquivalents(input: Record<string, unknown>, cwd: string): Equivalent[] {
	let sections: Section[];
	try {
		sections = parsePatch(String(input.input));
	} catch {
		// The tool refuses it with the same parser, and explains why.
		return [];
	}
	const equivalents = sections.flatMap((section) => sectionEquivalents(section, cwd));
	return equivalents.map((equivalent) => ({
		...equivalent,
		applyRewrite() {
			equivalent.applyRewrite();
			input.input = formatPatch(sections);
		},
	}));
}

/** Applying a rewrite changes `section` in place. */
function sectionEquivalents(section: Section, cwd: string): Equivalent[] {
	/** A `write` whose path a guard may change, but whose content is not the patch's to choose. */
	function fixedWrite(path: string, content: string, setPath: (path: string) => void): Equivalent {
		const input = { path: shownPath(path, cwd), content };
		function applyRewrite(): void {
			if (input.content !== content) throw cannotApplyRewrite(`the content of ${path}`);
			setPath(input.path);
		}
		return { toolName: "write", input, applyRewrite };
	}
	const setPath = (path: string) => Object.assign(section, { path });

	if (section.kind === "add") {
		const input = { path: shownPath(section.path, cwd), content: section.lines.map((line) => `${line}\n`).join("") };
		const applyRewrite = () =>
			Object.assign(section, { path: input.path, lines: linesOf(input.content.replace(/\n$/, "")) });
		return [{ toolName: "write", input, applyRewrite }];
	}
	// Pi has no tool that deletes. Emptying the file is the nearest, and needs the same right.
	const removal = fixedWrite(section.path, "", setPath);
	if (section.kind === "delete") return [removal];

	const edits = section.hunks.length > 0 ? [editEquivalent(section, cwd)] : [];
	if (!section.moveTo) return edits;
	const moved = readSmallFileOrEmpty(resolveLikeShell(cwd, section.path));
	const arrival = fixedWrite(section.moveTo, moved, (moveTo) => Object.assign(section, { moveTo }));
	return [...edits, arrival, removal];
}

function editEquivalent(section: Extract<Section, { kind: "update" }>, cwd: string): Equivalent {
	const { hunks } = section;
	const input = { path: shownPath(section.path, cwd), edits: hunks.map(editOf) };
	function applyRewrite(): void {
		section.path = input.path;
		section.hunks = input.edits.map((edit, at) => {
			const original = input.edits.length === hunks.length ? hunks[at] : undefined;
			const { oldText, newText } = original ? editOf(original) : ({} as Partial<Edit>);
			return original && edit.oldText === oldText && edit.newText === newText ? original : hunkOf(edit, original);
		});
	}
	return { toolName: "edit", input, applyRewrite };
}

function editOf({ lines }: Hunk): Edit {
	const without = (sign: string) => lines.flatMap((line) => (line.sign === sign ? [] : line.text)).join("\n");
	return { oldText: without("+"), newText: without("-") };
}

/** A guard's edit as a hunk, at the place of the hunk that it came from, if that is known. */
function hunkOf({ oldText, newText }: Edit, original: Hunk | undefined): Hunk {
	const lines = [
		...linesOf(oldText).map((text) => ({ sign: "-" as const, text })),
		...linesOf(newText).map((text) => ({ sign: "+" as const, text })),
	];
	return { anchors: [], atEnd: false, numbered: false, ...original, lines };
}

const linesOf = (text: string) => (text === "" ? [] : text.split(/\r?\n/));

/** Guards simplify `link/..` without following the link, but a patch follows it. They are then shown the real path. */
function shownPath(spelled: string, cwd: string): string {
	const path = resolveLikeShell(cwd, spelled);
	return path === resolve(cwd, spelled) ? spelled : path;
}

function readSmallFileOrEmpty(path: string): string {
	try {
		const stats = statSync(path);
		return stats.isFile() && stats.size <= MAX_MOVED_BYTES ? readFileSync(path, "utf8") : "";
	} catch {
		return "";
	}
}

/** The text that `parsePatch` reads back as these sections. */
export function formatPatch(sections: Section[]): string {
	const lines = sections.flatMap((section) => {
		if (section.kind === "delete") return [`*** Delete File: ${section.path}`];
		if (section.kind === "add") return [`*** Add File: ${section.path}`, ...section.lines.map((line) => `+${line}`)];
		const move = section.moveTo ? [`*** Move to: ${section.moveTo}`] : [];
		return [`*** Update File: ${section.path}`, ...move, ...section.hunks.flatMap(formatHunk)];
	});
	return ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
}

function formatHunk({ anchors, lines, atEnd, numbered }: Hunk): string[] {
	return [
		// The parser ignores the numbers, but treats a hunk that has them differently.
		numbered ? "@@ -1 +1 @@" : "@@",
		...anchors.map((anchor) => `@@ ${anchor}`),
		...lines.map(({ sign, text }) => sign + text),
		...(atEnd ? ["*** End of File"] : []),
	];
}
