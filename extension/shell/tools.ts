/** What `exec_command` and `write_stdin` do. */
import { resolve } from "node:path";
import type { AgentToolResult, AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../src/common/errors.ts";
import { clamp } from "../../src/common/values.ts";
import type { Chunk, Read } from "../../src/shell/engine.ts";
import { patchInCommand } from "../../src/shell/patch-command.ts";
import { COMMAND_VARIABLE } from "../../src/shell/patch-program.ts";
import { formatResult, parseResult, toResult } from "../../src/shell/result.ts";
import { isFolder } from "../../src/shell/spawn.ts";
import { countTokens } from "../../src/shell/truncate.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import { announceExits } from "./exits.ts";
import type { History } from "./history.ts";
import { launchFor, type PiShell, workdirOf } from "./launch.ts";
import type { ExecArgs, WriteArgs } from "./parameters.ts";
import { createShellPatches } from "./patches.ts";
import type { ShellDetails } from "./render.ts";
import { type Call, Sessions } from "./sessions.ts";
import { createShellWidget } from "./widget.ts";

/** The default, least and greatest `yield_time_ms`. */
const WAITS = { exec: [10_000, 250, 30_000], write: [250, 250, 30_000], poll: [5_000, 5_000, 300_000] } as const;

/** How sudo, ssh, git, docker and the shell say that they wanted a terminal. */
const WANTED_TERMINAL =
	/\/dev\/tty: |not a (tty|terminal)|terminal is required|no tty present|could not read (username|password)/i;

export type ShellResult = AgentToolResult<ShellDetails>;

export interface ToolCall {
	/** Made by a script, not by the model. */
	nested: boolean;
	signal: AbortSignal | undefined;
	onUpdate: AgentToolUpdateCallback<ShellDetails> | undefined;
	ctx: ExtensionToolContext;
}

export type ShellTools = ReturnType<typeof createShellTools>;

export function createShellTools(host: Host, patcher: Patcher, shell: PiShell, history: History) {
	const sessions = new Sessions(host);
	const patches = createShellPatches(patcher, sessions.tempDir);
	announceExits(host, sessions, history);
	/** Pi runs the calls of one reply together, but a command that follows a patch is meant to see it. */
	let patching = Promise.resolve();

	async function exec(args: ExecArgs, call: ToolCall): Promise<ShellResult> {
		const found = patchInCommand(args.cmd);
		const folder = found && resolve(workdirOf(args, call.ctx), found.folder);
		if (found && folder && isFolder(folder)) {
			const result = patch(found.patch, folder, call);
			patching = Promise.allSettled([patching, result]).then(() => {});
			return result;
		}
		// A script orders its own calls, and may be the hook that the patch waits for.
		if (!call.nested) await patching;

		const read = readFor(args, "exec", call);
		const id = sessions.newId();
		const start = (watch: Call) => {
			const extras = { folder: patches.programFolder(), env: { [COMMAND_VARIABLE]: String(id) } };
			return sessions.exec(id, args.cmd, launchFor(host, shell, args, call.ctx, extras), read, watch);
		};
		return run("exec_command", id, {}, call, start, args.tty ? undefined : terminalAdvice);
	}

	async function write(args: WriteArgs, call: ToolCall): Promise<ShellResult> {
		const { session_id: id, chars = "" } = args;
		const read = readFor(args, chars === "" ? "poll" : "write", call);
		const details = { command: sessions.find(id)?.command.slice(0, 200).toWellFormed() };
		return run("write_stdin", id, details, call, (watch) => sessions.write(id, chars, read, watch));
	}

	async function patch(text: string, folder: string, { ctx, signal, nested }: ToolCall): Promise<ShellResult> {
		const details: ShellDetails = {};
		const said = await patches.apply(text, folder, { ctx, signal, details });
		const { output } = parseResult(said);
		const result = toResult({ text: output, tokens: countTokens(output), exitCode: 0 }, 0, 0);
		const content = textContent(`Wall time: 0.0000 seconds\nOutput:\n${said}`);
		return nested ? { content, details, structuredContent: result } : { content, details };
	}

	async function run(
		tool: string,
		id: number,
		details: ShellDetails,
		{ nested, signal, onUpdate, ctx }: ToolCall,
		work: (call: Call) => Promise<Chunk>,
		advice?: (chunk: Chunk) => string | undefined,
	): Promise<ShellResult> {
		const started = performance.now();
		const progress = onUpdate && ((text: string) => onUpdate({ content: textContent(text), details }));
		try {
			const chunk = await patches.during(id, { ctx, signal, details }, () => work({ signal, progress }));
			const result = toResult(chunk, id, performance.now() - started);
			const remark = signal?.aborted
				? "The user interrupted this call."
				: (sessions.ended(id)?.cause ?? advice?.(chunk));
			const content = textContent(formatResult(result) + (remark ? `\n[${remark}]` : ""));
			return nested ? { content, details, structuredContent: result } : { content, details };
		} catch (error) {
			throw new Error(`${tool} failed: ${errorMessage(error)}`);
		}
	}

	function close(): Promise<void> {
		patches.close();
		return sessions.close();
	}

	return { sessions, widget: createShellWidget(host, sessions), exec, write, close };
}

function terminalAdvice({ exitCode, text }: Chunk): string | undefined {
	return exitCode && WANTED_TERMINAL.test(text.slice(-500)) ? "To give it a terminal, rerun with tty=true." : undefined;
}

function textContent(text: string): ShellResult["content"] {
	return [{ type: "text", text }];
}

function readFor(args: ExecArgs | WriteArgs, kind: keyof typeof WAITS, { nested }: ToolCall): Read {
	const [usual, least, most] = WAITS[kind];
	return { waitMs: clamp(args.yield_time_ms ?? usual, least, most), maxTokens: args.max_output_tokens, raw: nested };
}
