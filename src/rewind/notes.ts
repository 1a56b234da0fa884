import { basename, dirname } from "node:path";
import { namerFor } from "../patch/describe.ts";
import type { Comparison } from "./changes.ts";
import { listNames } from "./entries.ts";

/** Sentences for the user about what undoing some calls would not do. */
export function notesOn(findings: Partial<Comparison> & { overwritten?: string[] }, cwd: string): string[] {
	const { leftOut = [], vanished = [], overwritten = [], rewritten = [], moves = [], newRepositories = [] } = findings;
	const gitFiles = moves.flatMap(({ path, entry }) => (!entry && basename(path) === ".git" ? dirname(path) : []));
	const notes: [string, string[]][] = [
		["Not covered, as they are too large, unreadable or came from elsewhere", leftOut],
		["Ignored or outside files that were moved or deleted are not put back", vanished],
		["Ignored or outside files that were written stay as they are now", overwritten],
		["Ignored files that were moved and also written move back as they are now", rewritten],
		["If git itself moved these submodules or worktrees, its record of their place is not restored", gitFiles],
		["New git repositories stay", newRepositories],
	];
	return notes.flatMap(([text, paths]) => (paths.length > 0 ? `${text}: ${listNames(paths.map(namerFor(cwd)))}.` : []));
}
