/** What `exec_command` and `write_stdin` do. */
import type { AgentToolResult, AgentToolUpdateCallback, ExtensionToolContext } from "@earendil-works/pi-coding-agent";
import { errorMessage, toolFailureText, UserError } from "../../src/common/errors.ts";
import type { Place } from "../../src/sandbox/place.ts";
import { resolveWorkdir } from "../../src/shell/command.ts";
import type { Chunk, ReadRequest } from "../../src/shell/engine.ts";
import { patchInCommand } from "../../src/shell/patch-command.ts";
import { patchHazard } from "../../src/shell/patch-hazard.ts";
import { formatResult, type ShellDetails, toDetails, toResult } from "../../src/shell/result.ts";
import { isPowerShell, shellName } from "../../src/shell/shell-name.ts";
import { checkWorkdir, INTERRUPT } from "../../src/shell/spawn.ts";
import { countTokens } from "../../src/shell/truncate.ts";
import type { Guards } from "../guards/index.ts";
import type { Host } from "../host/host.ts";
import type { Patcher } from "../patch/index.ts";
import type { Sandbox } from "../sandbox/index.ts";
import type { BackgroundCells } from "./cells.ts";
import { announceExits } from "./exits.ts";
import { explainResult } from "./explain.ts";
import type { History } from "./history.ts";
import { labelOf } from "./label.ts";
import { launchFor } from "./launch.ts";
import type { ExecArgs, WriteArgs } from "./parameters.ts";
import { createShellPatches } from "./patches.ts";
import type { PiShell } from "./pi-shell.ts";
import type { Polls } from "./polls.ts";
import { FailedAfterStart, type WaitOptions } from "./reply.ts";
import { Sessions } from "./sessions.ts";
import { QUICK_COMMAND_MS, readRequest, WAITS, watchForUserMessage } from "./wait-limits.ts";
import { createShellWidget } from "./widget.ts";

export type ShellResult = AgentToolResult<ShellDetails>;

export interface ShellToolCall {
	id: string;
	/** Made by a script, not by the model. */
	nested: boolean;
	signal: AbortSignal | undefined;
	onUpdate: AgentToolUpdateCallback<ShellDetails> | undefined;
	ctx: ExtensionToolContext;
}

interface Services {
	host: Host;
	patcher: Patcher;
	guards: Guards;
	sandbox: Sandbox;
	shell: PiShell;
	history: History;
	polls: Polls;
	cells: BackgroundCells;
}

/** What differs between the two tools, once a call has a command to wait for. */
interface CommandCall {
	tool: "exec_command" | "write_stdin";
	sessionId: number;
	request: ReadRequest;
	details: ShellDetails;
	/** The least time that the call waits when a message from the user is due. Undefined if it waits on regardless. */
	yieldsToUserAfterMs: number | undefined;
	/** Resolves to what the command wrote, and to where it runs. */
	work(options: WaitOptions): Promise<{ chunk: Chunk; place: Place | undefined }>;
	/** What the model typed. */
	chars?: string;
}

export type ShellTools = ReturnType<typeof createShellTools>;

export function createShellTools({ host, patcher, guards, sandbox, shell, history, polls, cells }: Services) {
	const patches = createShellPatches(patcher, guards);
	const sessions = new Sessions(host, guards, patches.applyForProgram);
	announceExits(host, sessions, cells, history);
	/** Pi runs the calls of one reply together, but a command that follows a patch is meant to see it. */
	let pendingPatches = Promise.resolve();

	async function exec(args: ExecArgs, call: ShellToolCall): Promise<ShellResult> {
		const found = patchInCommand(args.cmd);
		if (found) {
			const folder = resolveWorkdir(resolveWorkdir(call.ctx.cwd, args.workdir), found.folder);
			const result = patch(found.patch, folder, call);
			pendingPatches = Promise.allSettled([pendingPatches, result]).then(() => {});
			return result;
		}
		// A script's command must not wait: the script may be a guard's hook, which the patch is itself waiting for.
		if (!call.nested) await pendingPatches;

		const id = sessions.newId();
		const request = readRequest(args, "exec", call);
		return run(call, {
			tool: "exec_command",
			sessionId: id,
			request,
			details: {},
			yieldsToUserAfterMs: call.nested ? undefined : QUICK_COMMAND_MS,
			async work(options) {
				const launch = launchFor(host, shell, args, call.ctx);
				const hazard = patchHazard(args.cmd, isPowerShell(shellName(launch.argv[0])) ? "powershell" : "posix");
				if (hazard) {
					const remedy = "send it to the apply_patch tool, or put it in a quoted heredoc: apply_patch <<'EOF' … EOF";
					throw new UserError(`nothing was run, because ${hazard}`, remedy);
				}
				const place = await sandbox.placeCommand(args, launch.cwd, call.signal);
				return { place, chunk: await sessions.exec({ id, command: args.cmd, launch, place }, request, options) };
			},
		});
	}

	async function write(args: WriteArgs, call: ShellToolCall): Promise<ShellResult> {
		const { session_id: id, chars = "", terminate } = args;
		const found = sessions.find(id);
		const details: ShellDetails = { command: found && labelOf(found.session.command) };
		const request = readRequest(args, chars === "" || terminate ? "poll" : "write", call);
		const isPoll = chars === "" && !terminate;
		if (isPoll) {
			const waitMs = polls.waitMs(call.id, `session ${id}`, request.waitMs);
			request.repeated = waitMs > request.waitMs;
			request.waitMs = waitMs;
		}
		// The row names the command from the start, even if it prints nothing.
		const longestWaitSeconds = isPoll ? request.waitMs / 1000 : undefined;
		call.onUpdate?.({ content: textContent(""), details: Object.assign(details, { longestWaitSeconds }) });
		const keepsItsTime = terminate || (call.nested && !request.repeated);
		return run(call, {
			tool: "write_stdin",
			sessionId: id,
			request,
			details,
			chars,
			yieldsToUserAfterMs: keepsItsTime ? undefined : isPoll ? 0 : QUICK_COMMAND_MS,
			async work(options) {
				if (found?.place?.confined) await sandbox.enter();
				if (found && !found.place && sandbox.on && !isPoll && !terminate && chars !== INTERRUPT) {
					const cause = `session ${id} was started before the sandbox was turned on, and takes no more input`;
					throw new UserError(cause, "end it with terminate=true, and start it again");
				}
				const chunk = await sessions.write(id, terminate ? "terminate" : { chars }, request, options);
				return { place: found?.place, chunk };
			},
		});
	}

	/** Applies a patch that was sent as a command. No shell is started. */
	async function patch(text: string, folder: string, { ctx, signal, nested }: ShellToolCall): Promise<ShellResult> {
		try {
			checkWorkdir(folder);
		} catch (error) {
			return failure("exec_command", error);
		}
		const details: ShellDetails = {};
		const applied = await patches.apply(text, folder, { ctx, signal, details });
		const header = "Wall time: 0.0000 seconds\nOutput:\n";
		const result = toResult({ text: applied.summary, tokens: countTokens(applied.summary), exitCode: 0 }, 0, 0);
		const content = textContent(header + applied.text);
		return { content, details: { ...details, header }, ...(nested && { structuredContent: result }) };
	}

	/** Waits for the command, and turns what the engine answers into the tool's result. */
	async function run(
		{ id: callId, nested, signal, onUpdate, ctx }: ShellToolCall,
		commandCall: CommandCall,
	): Promise<ShellResult> {
		const { tool, sessionId, request, details, yieldsToUserAfterMs, chars } = commandCall;
		const started = performance.now();
		const progress = onUpdate && ((text: string) => onUpdate({ content: textContent(text), details }));
		const userMessage = watchForUserMessage(polls, yieldsToUserAfterMs);
		try {
			const options = { callId, signal, progress, endWait: userMessage.signal };
			const { chunk, place } = await patches.applyForCallerDuring(sessionId, { ctx, signal, details }, () =>
				commandCall.work(options),
			);
			const waitedMs = performance.now() - started;
			if (chunk.timedOut && request.whileWorkingMs && waitedMs >= WAITS.poll.usual)
				polls.countAsPoll(callId, `session ${sessionId}`, waitedMs);
			const cause = sessions.ended(sessionId)?.cause;
			const { note, status } = explainResult(chunk, { interrupted: signal?.aborted, cause, chars });
			const result = toResult(chunk, sessionId, waitedMs, note);
			const advice = place?.confined && sandbox.explainFailure(chunk.text, chunk.exitCode);
			const asText = advice ? { ...result, note: [note, advice].filter(Boolean).join(" ") } : result;
			// A script may print only the output, so it gets the sandbox's advice in there.
			const forScript = advice ? { ...result, output: `${result.output}\n[${advice}]` } : result;
			return {
				content: textContent(formatResult(asText)),
				details: { ...details, longestWaitSeconds: undefined, ...toDetails(asText), status, isScreen: chunk.isScreen },
				...(nested && { structuredContent: forScript }),
			};
		} catch (error) {
			return failure(tool, error, details.command);
		} finally {
			userMessage.stop();
		}
	}

	return { sessions, widget: createShellWidget(host, sessions, cells), exec, write };
}

/** The model gets the cause and what to do about it. The screen shows only the cause. */
function failure(tool: CommandCall["tool"], error: unknown, command?: string): ShellResult {
	return {
		content: textContent(toolFailureText(tool, error)),
		details: { command, error: errorMessage(error), mayHaveRun: error instanceof FailedAfterStart },
		isError: true,
	};
}

function textContent(text: string): ShellResult["content"] {
	return [{ type: "text", text }];
}
