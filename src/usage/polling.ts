/** Recognises a reply that did nothing but wait for a shell session or a cell. Its request was spent on polling. */
import { isRecord } from "../common/values.ts";

/** The tools whose calls can be polls. Pi and Codex CLI name them alike. */
export const POLLING_TOOLS = ["write_stdin", "wait", "exec"];

/** `input` is the call's arguments, or for `exec` its script, by itself or as the only argument. */
export function isPoll(name: unknown, input: unknown): boolean {
	if (name === "exec") return isPollingScript(isRecord(input) ? Object.values(input).join("\n") : String(input));
	if (!isRecord(input) || input.terminate) return false;
	// Other extensions have tools that are called `wait`.
	return name === "wait" ? input.cell_id !== undefined : name === "write_stdin" && !input.chars;
}

/** Whether a script's only tool call is a `write_stdin` that types nothing and ends nothing. */
function isPollingScript(script: string): boolean {
	const uses = script.match(/\btools\b\s*[.[]\W*\w*/g) ?? [];
	if (uses.length !== 1 || !uses[0].endsWith("write_stdin")) return false;
	return !/\bterminate\b(?!\W+false)|\bchars\b(?!["']?\s*:\s*(""|''|``))/.test(script);
}

/** Whether the content of one of Pi's assistant messages has tool calls, and all of them are polls. */
export function onlyPolls(content: unknown): boolean {
	const calls = Array.isArray(content) ? content.filter((block) => block?.type === "toolCall") : [];
	return calls.length > 0 && calls.every((call) => isPoll(call.name, call.arguments));
}
