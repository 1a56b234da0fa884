/** The files that a summary lists as read and as modified. Pi finds them only in calls of its own tools. */
import type { FileOperations } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../../common/values.ts";
import { VIEW_TOOL } from "../../image/detail.ts";
import { type FileDiff, previewPatch } from "../../patch/diff.ts";
import { PATCH_TOOL, patchText } from "../../patch/tool.ts";
import { type AgentMessage, callsOf } from "../entries.ts";

/** A tool call that succeeded. */
interface FinishedCall {
	name: unknown;
	input: unknown;
	details?: unknown;
}

/** The paths that a shell command reads. */
type FilesRead = (command: string, workdir?: string) => string[];

const listIn = (value: unknown, key: string): unknown[] =>
	isRecord(value) && Array.isArray(value[key]) ? value[key] : [];

/** The model's own calls, and those that its cells made. */
function finishedCalls(messages: AgentMessage[]): FinishedCall[] {
	const inputs = new Map(messages.flatMap(callsOf).map((call) => [call.id, call.arguments]));
	return messages.flatMap((message): FinishedCall[] => {
		if (message.role !== "toolResult") return [];
		const { toolName, toolCallId, details, isError, nestedCalls } = message;
		// Pi records more of a cell's calls than we do, but without their results.
		const recordedByPi = (nestedCalls?.calls ?? []).filter(({ status }) => status === "ok");
		const recordedByUs = listIn(details, "calls").filter(isRecord);
		return [
			...(isError ? [] : [{ name: toolName, input: inputs.get(toolCallId), details }]),
			...recordedByPi.map((call) => ({ name: call.name, input: call.arguments })),
			...recordedByUs.flatMap(({ state, name, input, details }) => (state === "done" ? { name, input, details } : [])),
		];
	});
}

function changedFiles({ name, input, details }: FinishedCall): FileDiff[] {
	if (name === PATCH_TOOL && !details) return previewPatch(patchText(input) ?? "");
	const canPatch = name === PATCH_TOOL || name === "exec_command" || name === "write_stdin";
	return canPatch ? (listIn(details, "files").filter(isRecord) as unknown as FileDiff[]) : [];
}

function readFiles({ name, input }: FinishedCall, filesRead: FilesRead): string[] {
	const { cmd, workdir, path } = isRecord(input) ? input : ({} as Record<string, unknown>);
	if (name === VIEW_TOOL && typeof path === "string") return [path];
	if (name !== "exec_command" || typeof cmd !== "string") return [];
	return filesRead(cmd, typeof workdir === "string" ? workdir : undefined);
}

/** Adds what our tools did in `messages`, and the lists in `previousDetails`, the details of the summary before. */
export function addFileOperations(
	operations: FileOperations,
	messages: AgentMessage[],
	previousDetails: unknown,
	filesRead: FilesRead,
): void {
	for (const path of listIn(previousDetails, "readFiles")) operations.read.add(String(path));
	for (const path of listIn(previousDetails, "modifiedFiles")) operations.edited.add(String(path));
	for (const call of finishedCalls(messages)) {
		for (const path of readFiles(call, filesRead)) operations.read.add(path);
		for (const { path, from } of changedFiles(call))
			for (const each of [path, from]) if (typeof each === "string") operations.edited.add(each);
	}
}

/** A summary that Pi did not write, with the lists in the text and the details, as Pi puts them in its own. */
export function withFileLists(summary: string, { read, written, edited }: FileOperations) {
	const modifiedFiles = [...new Set([...written, ...edited])].sort();
	const readFiles = [...read].filter((path) => !modifiedFiles.includes(path)).sort();
	const section = (tag: string, paths: string[]) =>
		paths.length > 0 ? `\n\n<${tag}>\n${paths.join("\n")}\n</${tag}>` : "";
	return {
		summary: summary + section("read-files", readFiles) + section("modified-files", modifiedFiles),
		details: { readFiles, modifiedFiles },
	};
}
