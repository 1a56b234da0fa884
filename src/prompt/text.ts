/** Our own words in the system prompt. The feature behind each tool adds its lines to these. */
import type { Profile } from "../profiles/profile.ts";

/** Opens the shorter prompt, in place of Pi's general instructions. */
export const PREAMBLE = "You are a coding agent in Pi, working in the user's project.";

/** What the shorter prompt must still say, now that Pi's instructions do not. */
export const ANSWER_STYLE = "Answer briefly and name the files.";

/** How to work, for every model that has our tools. The `exec` tool says how to batch calls in a cell. */
export function workingRules({ adapter, mode, tools }: Profile): string[] {
	if (adapter !== "full") return [];
	return [
		"Never discard changes that are not yours. Run no destructive git command (reset --hard, checkout --, clean, forced push) unless asked.",
		tools.applyPatch && "Edit files with apply_patch, except for generated files and bulk replacements.",
		"Prefer non-interactive commands, such as git commit -m.",
		"Carry the task through, then verify it with the project's tests or build. Say what you could not verify.",
		mode === "normal" && "Make independent reads and searches together, in one command or one reply.",
		"Wait for slow work with one long yield_time_ms, not many short polls.",
	].filter((line) => typeof line === "string");
}

export function bullets(lines: readonly string[]): string {
	return [...new Set(lines.map((line) => line.trim()).filter(Boolean))].map((line) => `- ${line}`).join("\n");
}
