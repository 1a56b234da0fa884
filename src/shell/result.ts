/** A command's result in its three shapes: Codex's text for the model, an object for scripts, and fields for screens. */
import type { FileDiff } from "../patch/diff.ts";
import type { Chunk } from "./engine.ts";

/** What a script gets. */
export type CommandResult = {
	chunk_id: string;
	wall_time_seconds: number;
	exit_code?: number;
	session_id?: number;
	original_token_count: number;
	output: string;
	full_output_path?: string;
	/** What the model must know beside the output, such as why the call returned while the command runs on. */
	note?: string;
};

/** A tool result's `details`. The output is only in the result's text, so that a session stores it once. */
export interface ShellDetails {
	/** The command that `write_stdin` spoke to. */
	command?: string;
	/** What the command changed through `apply_patch`. */
	files?: FileDiff[];
	/** Set once the command has ended. */
	exitCode?: number;
	/** Set while the command runs on. */
	sessionId?: number;
	seconds?: number;
	/** How long a poll that is still running may wait. */
	longestWaitSeconds?: number;
	/** The file with the raw output. */
	file?: string;
	/** The text that stands before and after the output in the result. */
	header?: string;
	footer?: string;
	/** What happened, in a word or two for the user, such as `listening` or `interrupted`. */
	status?: string;
	/** The output is a full-screen program's screen, whose top says more than its end. */
	isScreen?: boolean;
	/** Why the call failed, without the advice that the model gets. */
	error?: string;
	/** The call failed after the command or input had gone to the engine, as when the helper dies. */
	mayHaveRun?: boolean;
}

export function toResult(chunk: Chunk, id: number, elapsedMs: number, note?: string): CommandResult {
	const { text, tokens, exitCode, file } = chunk;
	return {
		chunk_id: crypto.randomUUID().slice(0, 6),
		wall_time_seconds: Math.round(elapsedMs * 10) / 10_000,
		...(exitCode === undefined ? { session_id: id } : { exit_code: exitCode }),
		original_token_count: tokens,
		output: text,
		...(file && { full_output_path: file }),
		...(note && { note }),
	};
}

export function formatResult(result: CommandResult): string {
	return formatHeader(result) + result.output + formatFooter(result);
}

function formatHeader(result: CommandResult): string {
	return [
		`Chunk ID: ${result.chunk_id}`,
		`Wall time: ${result.wall_time_seconds.toFixed(4)} seconds`,
		result.exit_code === undefined
			? `Process running with session ID ${result.session_id}`
			: `Process exited with code ${result.exit_code}`,
		`Original token count: ${result.original_token_count}`,
		...(result.full_output_path ? [`Full output: ${result.full_output_path}`] : []),
		"Output:\n",
	].join("\n");
}

function formatFooter({ note }: CommandResult): string {
	return note ? `\n[${note}]` : "";
}

export function toDetails(result: CommandResult): ShellDetails {
	return {
		exitCode: result.exit_code,
		sessionId: result.session_id,
		seconds: result.wall_time_seconds,
		file: result.full_output_path,
		header: formatHeader(result),
		footer: formatFooter(result) || undefined,
	};
}

/** A finished call's details, with the output from its text. Another extension's hook may have rewritten that text. */
export function readResult(text: string, given: ShellDetails | undefined): ShellDetails & { output: string } {
	const details = given?.header === undefined ? { ...given, ...detailsOfStoredText(text) } : given;
	const { header = "", footer = "" } = details;
	const start = text.startsWith(header) ? header.length : 0;
	return { ...details, output: text.slice(start, text.endsWith(footer) ? text.length - footer.length : undefined) };
}

/** Sessions from the first release have these fields only in the result's text. */
function detailsOfStoredText(text: string): ShellDetails {
	const header = /^(?:Chunk ID: \w+\n|Exit code: \d+\n)?Wall time: .*\n(?:.+\n){0,3}?Output:\n/.exec(text)?.[0];
	if (!header) return {};
	const number = (pattern: RegExp) => {
		const found = pattern.exec(header)?.[1];
		return found === undefined ? undefined : Number(found);
	};
	return {
		header,
		seconds: number(/^Wall time: ([\d.]+)/m),
		exitCode: number(/^Process exited with code (-?\d+)/m),
		sessionId: number(/^Process running with session ID (\d+)/m),
		file: /^Full output: (.+)/m.exec(header)?.[1],
	};
}
