/** What `exec_command` and `write_stdin` do. */
import type { AgentToolResult, AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../src/common/errors.ts";
import { clamp } from "../../src/common/values.ts";
import type { Chunk, Read } from "../../src/shell/engine.ts";
import { type CommandResult, formatResult } from "../../src/shell/result.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { launchFor, type PiShell } from "./launch.ts";
import type { ExecArgs, WriteArgs } from "./parameters.ts";
import { type Call, Sessions } from "./sessions.ts";

/** The default, least and greatest `yield_time_ms`. */
const WAITS = { exec: [10_000, 250, 30_000], write: [250, 250, 30_000], poll: [5_000, 5_000, 300_000] } as const;

export interface ShellDetails {
	/** The command that `write_stdin` spoke to. */
	command?: string;
}

export type ShellResult = AgentToolResult<ShellDetails>;

export interface ToolCall {
	/** Made by a script, not by the model. */
	nested: boolean;
	signal: AbortSignal | undefined;
	onUpdate: AgentToolUpdateCallback<ShellDetails> | undefined;
	ctx: ExtensionToolContext;
}

export type ShellTools = ReturnType<typeof createShellTools>;

export function createShellTools(host: Host, _patcher: Patcher, shell: PiShell) {
	const sessions = new Sessions(host);

	async function exec(args: ExecArgs, call: ToolCall): Promise<ShellResult> {
		const read = readFor(args, "exec", call);
		const id = sessions.newId();
		return run("exec_command", id, {}, call, (watch) =>
			sessions.exec(id, args.cmd, launchFor(host, shell, args, call.ctx), read, watch),
		);
	}

	async function write(args: WriteArgs, call: ToolCall): Promise<ShellResult> {
		const { session_id: id, chars = "" } = args;
		const read = readFor(args, chars === "" ? "poll" : "write", call);
		const details = { command: sessions.find(id)?.command.slice(0, 200) };
		return run("write_stdin", id, details, call, (watch) =>
			sessions.write(id, chars, read, watch).catch((error) => {
				const ended = sessions.ended(id);
				if (!ended) throw error;
				throw new Error(
					`${errorMessage(error)}\nIt exited with code ${ended.exitCode}. Its last output:\n${ended.recent}`,
				);
			}),
		);
	}

	return { sessions, exec, write };
}

function readFor(args: ExecArgs | WriteArgs, kind: keyof typeof WAITS, { nested }: ToolCall): Read {
	for (const name of ["yield_time_ms", "max_output_tokens"] as const) {
		if ((args[name] ?? 0) < 0) throw new Error(`failed to parse function arguments: ${name} must not be negative`);
	}
	const [usual, least, most] = WAITS[kind];
	return { waitMs: clamp(args.yield_time_ms ?? usual, least, most), maxTokens: args.max_output_tokens, raw: nested };
}

async function run(
	tool: string,
	id: number,
	details: ShellDetails,
	{ nested, signal, onUpdate }: ToolCall,
	work: (call: Call) => Promise<Chunk>,
): Promise<ShellResult> {
	const started = performance.now();
	const progress = onUpdate && ((text: string) => onUpdate({ content: [{ type: "text", text }], details }));
	try {
		const { text, tokens, exitCode, file } = await work({ signal, progress });
		const result: CommandResult = {
			chunk_id: Math.floor(Math.random() * 0x1000000)
				.toString(16)
				.padStart(6, "0"),
			wall_time_seconds: Math.round((performance.now() - started) * 10) / 10_000,
			...(exitCode === undefined ? { session_id: id } : { exit_code: exitCode }),
			original_token_count: tokens,
			output: text,
			...(file && { full_output_path: file }),
		};
		const content = [{ type: "text" as const, text: formatResult(result) }];
		return nested ? { content, details, structuredContent: result } : { content, details };
	} catch (error) {
		throw new Error(`${tool} failed: ${errorMessage(error)}`);
	}
}
