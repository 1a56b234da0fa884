/** What a session keeps of a cell's tool calls, so that they can be drawn again after a resume. */
import { cutMiddle } from "../common/cut.ts";
import { PATCH_TOOL } from "../patch/tool.ts";
import { readResult, type ShellDetails } from "../shell/result.ts";
import type { NestedCall } from "./entries.ts";

export const MAX_STORED_CALLS = 50;
const MAX_TEXT_BYTES = 2000;
const MAX_JSON_LENGTH = 32_000;
/** The line that `cutMiddle` puts in place of what it cuts. */
const CUT_MARK = /^\[\d+ characters left out\]$/;

export const storableText = (text: string) => cutMiddle(text, MAX_TEXT_BYTES);

/** Cuts long strings, and the rows of a patch's diff. */
function abridge(key: string, value: unknown): unknown {
	if (key === "rows") return [];
	return typeof value === "string" ? storableText(value) : value;
}

/** A copy of a value that is small enough to keep, if need be an abridged one. */
export function storableCopy(value: unknown): unknown {
	try {
		const whole = JSON.stringify(value);
		const json = whole?.length > MAX_JSON_LENGTH ? JSON.stringify(value, abridge) : whole;
		return json?.length <= MAX_JSON_LENGTH ? JSON.parse(json) : undefined;
	} catch {
		return undefined;
	}
}

/** Whether every line of `output` is in `printed`, as it is or inside a JSON string. */
function wasPrinted(output: string, printed: string): boolean {
	const isThere = (line: string) => printed.includes(line) || printed.includes(JSON.stringify(line).slice(1, -1));
	return output.split(/\r?\n/).every((line) => CUT_MARK.test(line) || isThere(line));
}

/**
 * A cell can read a secret and print none of it. Output that is not in `printed`, the text that the model gets, must
 * then stay out of the session file and its exports too. Returns `call` itself when it has nothing to leave out.
 */
export function withoutUnprintedOutput(call: NestedCall, printed: string): NestedCall {
	const { name, text = "", details } = call;
	const isCommand = name === "exec_command" || name === "write_stdin";
	if (wasPrinted(isCommand ? readResult(text, details as ShellDetails | undefined).output : text, printed)) return call;
	// The details of our own tools never repeat the output. Those of other tools may.
	return { ...call, text: undefined, details: isCommand || name === PATCH_TOOL ? details : undefined };
}
