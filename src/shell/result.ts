/** A command's result in Codex's two shapes: text for the model, and an object for scripts. */
import type { Chunk } from "./engine.ts";

export type CommandResult = {
	chunk_id: string;
	wall_time_seconds: number;
	exit_code?: number;
	session_id?: number;
	original_token_count: number;
	output: string;
	full_output_path?: string;
};

const HEADER = /^(?:Chunk ID: \w+\n|Exit code: \d+\n)?Wall time: .*\n(?:.+\n){0,3}?Output:\n/;

export function toResult({ text, tokens, exitCode, file }: Chunk, id: number, elapsedMs: number): CommandResult {
	return {
		chunk_id: crypto.randomUUID().slice(0, 6),
		wall_time_seconds: Math.round(elapsedMs * 10) / 10_000,
		...(exitCode === undefined ? { session_id: id } : { exit_code: exitCode }),
		original_token_count: tokens,
		output: text,
		...(file && { full_output_path: file }),
	};
}

export function formatResult(result: CommandResult): string {
	return [
		`Chunk ID: ${result.chunk_id}`,
		`Wall time: ${result.wall_time_seconds.toFixed(4)} seconds`,
		result.exit_code === undefined
			? `Process running with session ID ${result.session_id}`
			: `Process exited with code ${result.exit_code}`,
		`Original token count: ${result.original_token_count}`,
		...(result.full_output_path ? [`Full output: ${result.full_output_path}`] : []),
		"Output:",
		result.output,
	].join("\n");
}

/** Reads a result's text back, so that sessions store the output once. Text without a header is all output. */
export function parseResult(text: string) {
	const header = HEADER.exec(text)?.[0] ?? "";
	const number = (pattern: RegExp) => {
		const found = pattern.exec(header)?.[1];
		return found === undefined ? undefined : Number(found);
	};
	return {
		output: text.slice(header.length),
		seconds: number(/^Wall time: ([\d.]+)/m),
		exitCode: number(/^Process exited with code (-?\d+)/m),
		sessionId: number(/^Process running with session ID (\d+)/m),
		file: /^Full output: (.+)/m.exec(header)?.[1],
	};
}
