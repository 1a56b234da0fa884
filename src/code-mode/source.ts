/** Reads the input of `exec`. Lines keep their numbers, so that errors point at what the model wrote. */
import { errorMessage } from "../common/errors.ts";
import { isRecord } from "../common/values.ts";

/** How long `exec` and `wait` watch a cell when the model names no time. */
export const DEFAULT_YIELD_MS = { exec: 30_000, wait: 10_000 };

export interface CellSource {
	code: string;
	yieldMs?: number;
	maxTokens?: number;
}

const PRAGMA = /^\s*\/\/ @exec:(.*)/;
const PRAGMA_KEYS = ["yield_time_ms", "max_output_tokens"];

function unfence(input: string): string {
	const opening = /^\s*(`{3,})[\w ]*(?=\r?\n)/.exec(input);
	const body = input.trimEnd();
	if (!opening?.[1] || !body.endsWith(opening[1])) return input;
	return opening[0].replace(/[^\n]/g, "") + body.slice(opening[0].length, -opening[1].length);
}

function readPragma(json: string): Omit<CellSource, "code"> {
	let pragma: unknown;
	try {
		pragma = JSON.parse(json);
	} catch (error) {
		throw new Error(`The exec pragma is not valid JSON: ${errorMessage(error)}`);
	}
	if (!isRecord(pragma)) throw new Error("The exec pragma must be a JSON object.");
	for (const [key, value] of Object.entries(pragma)) {
		if (!PRAGMA_KEYS.includes(key)) throw new Error(`The exec pragma takes ${PRAGMA_KEYS.join(" and ")}, not ${key}.`);
		if (typeof value !== "number" || value < 0) throw new Error(`${key} in the exec pragma must be 0 or more.`);
	}
	// A budget of 0 would hide all output, so it counts as not given.
	return { yieldMs: pragma.yield_time_ms as number, maxTokens: (pragma.max_output_tokens as number) || undefined };
}

/** Whether the whole input is a patch. That form needs no quoting, which a JavaScript string literal would. */
export function isBarePatch(code: string): boolean {
	return /^\s*\*\*\* Begin Patch/.test(code);
}

/** Throws an error of one line for the model. */
export function parseSource(input: string): CellSource {
	const unfenced = unfence(input);
	const pragma = PRAGMA.exec(unfenced);
	const options = pragma ? readPragma(pragma[1] ?? "") : {};
	const code = pragma ? pragma[0].replace(/[^\n]/g, "") + unfence(unfenced.slice(pragma[0].length)) : unfenced;
	if (code.trim() === "") throw new Error(`exec needs JavaScript source${pragma ? " after the pragma" : ""}.`);
	if (!isBarePatch(code)) return { code, ...options };
	return { code: `text((await tools.apply_patch(${JSON.stringify(code.trimStart())})).summary)`, ...options };
}
