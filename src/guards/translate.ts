/**
 * Says what a call of a Codex tool does in terms of Pi's own tools, so that guards which know only those keep working.
 * A guard is another extension's `tool_call` hook: it may block a call, or rewrite it by changing its input in place.
 *
 * `translate` gives the equivalent calls. After a guard has seen one, `applyRewrite` carries its rewrite back into our call.
 * The extension's `guards` feature does the showing.
 *
 * - `equivalent.ts`: the shared type, and the equivalent of reading a file
 * - `command.ts`: `exec_command`
 * - `typing.ts`: `write_stdin`, and the line that each session's terminal holds
 * - `patch.ts`: `apply_patch`
 * - `replaced.ts`: finds extensions that replace Pi's tools, which no translation can reach
 * - `report.ts`: what `doctor` learns about the guards in a running Pi
 * - `tools.ts`: the names of the tools that are translated
 */
import { commandEquivalents } from "./command.ts";
import { type Equivalent, readEquivalent } from "./equivalent.ts";
import { patchEquivalents } from "./patch.ts";
import { type ShellSessions, typingEquivalents } from "./typing.ts";

export interface TranslationContext {
	/** Pi's working directory, which guards resolve paths against. */
	cwd: string;
	sessions: ShellSessions;
}

/** `input` is the call's validated arguments. Applying a rewrite changes it in place. */
export function translate(
	tool: string,
	input: Record<string, unknown>,
	{ cwd, sessions }: TranslationContext,
): Equivalent[] {
	switch (tool) {
		case "exec_command":
			return commandEquivalents(input, cwd);
		case "write_stdin":
			return typingEquivalents(input, sessions.get(Number(input.session_id)), cwd);
		case "apply_patch":
			return patchEquivalents(input, cwd);
		case "view_image":
			return [
				readEquivalent(String(input.path), (path) => {
					input.path = path;
				}),
			];
		case "image_generation": {
			const paths = (input.referenced_image_paths ?? []) as string[];
			return paths.map((path, at) => readEquivalent(path, (rewritten) => paths.splice(at, 1, rewritten)));
		}
		default:
			return [];
	}
}
