/** What the model sees of the two tools, and the other spellings that it may send. */
import { type Static, type TObject, Type } from "typebox";
import { isRecord } from "../../src/common/values.ts";

const optionalNumber = () => Type.Optional(Type.Number());

export const EXEC = {
	name: "exec_command" as const,
	description:
		"Run a shell command. If it outlasts yield_time_ms (default 10000, max 30000) or waits for input, you get a session ID for write_stdin, and a notice when it ends. tty=true keeps stdin open.",
	usage: "exec_command({cmd, workdir?, tty?, yield_time_ms?}): {output, exit_code or, if still running, session_id}",
	parameters: Type.Object({
		cmd: Type.String(),
		workdir: Type.Optional(Type.String()),
		shell: Type.Optional(Type.String()),
		login: Type.Optional(Type.Boolean()),
		tty: Type.Optional(Type.Boolean()),
		yield_time_ms: optionalNumber(),
		max_output_tokens: optionalNumber(),
	}),
};

export const WRITE = {
	name: "write_stdin" as const,
	description:
		"Type into a session (\\u0003 interrupts); returns new output. Without chars, waits for its end, up to yield_time_ms (max 300000).",
	usage: "write_stdin({session_id, chars?, yield_time_ms?}) // types (needs tty); without chars, waits",
	parameters: Type.Object({
		session_id: Type.Number(),
		chars: Type.Optional(Type.String()),
		yield_time_ms: optionalNumber(),
		max_output_tokens: optionalNumber(),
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

/** Renames aliases and drops nulls. */
export function normalizeArgs(args: unknown): Record<string, unknown> {
	if (!isRecord(args)) return {};
	const entries = Object.entries(args).flatMap(([key, value]) => {
		const name = ALIASES.get(key) ?? key;
		if (value === null || (name !== key && args[name] != null)) return [];
		return [[name, name === "cmd" && Array.isArray(value) ? value.map(quote).join(" ") : value]];
	});
	return Object.fromEntries(entries);
}

/** Codex's older shell tool took a list of words. */
function quote(word: unknown): string {
	return /^[\w./:=@%+,-]+$/.test(String(word)) ? String(word) : `'${String(word).replaceAll("'", "'\\''")}'`;
}
