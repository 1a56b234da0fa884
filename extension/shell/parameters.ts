/** What the model sees of the two tools, and the other spellings that it may send. */

import { type Static, type TObject, Type } from "typebox";
import { quotedIfNeeded } from "../../src/common/quote.ts";
import { isRecord } from "../../src/common/values.ts";

const optionalNumber = (description?: string) => Type.Optional(Type.Number({ ...(description && { description }) }));

export const EXEC = {
	name: "exec_command" as const,
	description:
		"Run a shell command. If it outlasts yield_time_ms, waits for input or idles as a server, you get a session ID for write_stdin, and a notice when it ends.",
	usage: "exec_command({cmd, workdir?, tty?, yield_time_ms?}): {output, exit_code or, if still running, session_id}",
	parameters: Type.Object({
		cmd: Type.String(),
		workdir: Type.Optional(Type.String()),
		shell: Type.Optional(Type.String({ description: "Omit for the usual shell" })),
		login: Type.Optional(Type.Boolean({ description: "Load the login profile" })),
		tty: Type.Optional(Type.Boolean({ description: "Needed to type into it" })),
		yield_time_ms: optionalNumber("Max 30000. Omit to wait while it works"),
		max_output_tokens: optionalNumber("Default and max 10000"),
	}),
};

export const WRITE = {
	name: "write_stdin" as const,
	description: "Type into a session, or without chars wait until it ends, asks for input or idles. Returns new output.",
	usage: "write_stdin({session_id, chars?, yield_time_ms?, terminate?}) // types (needs tty); without chars, waits",
	parameters: Type.Object({
		session_id: Type.Number(),
		chars: Type.Optional(Type.String({ description: "\\n is Enter, \\u0003 interrupts" })),
		yield_time_ms: optionalNumber("Without chars, max 270000"),
		max_output_tokens: optionalNumber(),
		terminate: Type.Optional(Type.Boolean({ description: "End the session" })),
	}),
};

export const RESULT_SCHEMA = Type.Object({
	chunk_id: Type.String(),
	wall_time_seconds: Type.Number(),
	exit_code: optionalNumber(),
	session_id: optionalNumber(),
	original_token_count: Type.Number(),
	output: Type.String(),
	full_output_path: Type.Optional(Type.String()),
	note: Type.Optional(Type.String()),
});

export type ExecArgs = Static<typeof EXEC.parameters>;
export type WriteArgs = Static<typeof WRITE.parameters>;

const ALIASES = new Map([
	["command", "cmd"],
	["cwd", "workdir"],
	["working_directory", "workdir"],
]);

/** Refuses what Codex refuses, in its words. Pi then checks the types. */
export function prepareArgs<Schema extends TObject>(schema: Schema, given: unknown): Static<Schema> {
	const args = normalizeArgs(given);
	const missing = schema.required.find((name) => args[name] === undefined);
	const negative = ["yield_time_ms", "max_output_tokens"].find((name) => Number(args[name]) < 0);
	const fault = missing ? `missing field \`${missing}\`` : negative && `${negative} must not be negative`;
	if (fault) throw new Error(`failed to parse function arguments: ${fault}`);
	return args as Static<Schema>;
}

/** Whether a value says nothing. Some servers make the model fill in every field, also those that it has no use for. */
function isFiller(name: string, value: unknown): boolean {
	if (value === 0) return name === "max_output_tokens";
	return value == null || value === "" || (Array.isArray(value) && value.length === 0);
}

/** Renames aliases and drops filler values. */
export function normalizeArgs(args: unknown): Record<string, unknown> {
	if (!isRecord(args)) return {};
	const entries = Object.entries(args).flatMap(([key, value]) => {
		const name = ALIASES.get(key) ?? key;
		if (isFiller(name, value) || (name !== key && !isFiller(name, args[name]))) return [];
		return [[name, name === "cmd" && Array.isArray(value) ? value.map(quoteWord).join(" ") : value]];
	});
	return Object.fromEntries(entries);
}

/** Codex's older shell tool took a list of words. */
function quoteWord(word: unknown): string {
	return quotedIfNeeded(String(word));
}
