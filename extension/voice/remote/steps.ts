/** Puts a tool call into words for the phone: one step for a command, one for each edited file. */
import type { CellDetails, NestedCall } from "../../../src/code-mode/entries.ts";
import { lastBytes } from "../../../src/common/cut.ts";
import { plural } from "../../../src/common/text.ts";
import { isRecord } from "../../../src/common/values.ts";
import { type FileDiff, previewPatch } from "../../../src/patch/diff.ts";
import { PATCH_TOOL, patchText } from "../../../src/patch/tool.ts";
import { readResult } from "../../../src/shell/result.ts";
import type { ActivityRow } from "../../../src/voice/phone.ts";

/** A tool call with what is known of its result, in the form in which a Code Mode cell records its own calls. */
export type ToolUse = NestedCall;

const MAX_OUTPUT_BYTES = 2000;
const MAX_DIFF_ROWS = 120;
const MAX_FILES = 40;
/** The arguments that best say what a call is about, for tools that we do not know. */
const SUBJECT_ARGUMENTS = ["path", "query", "pattern", "url", "prompt"];
const FILE_VERBS = { add: "Added", replace: "Replaced", update: "Edited", move: "Moved", delete: "Deleted" };

/** An argument as text. They are read loosely, because a model may send anything. */
function argument(input: unknown, ...names: string[]): string {
	const value = isRecord(input) ? names.map((name) => input[name]).find((given) => given != null) : undefined;
	return Array.isArray(value) ? value.join(" ") : typeof value === "object" ? "" : String(value ?? "");
}

/** The end of an output, where errors and totals are. */
function outputBody(output = ""): ActivityRow["body"] {
	const text = output.trimEnd();
	const end = lastBytes(text, MAX_OUTPUT_BYTES);
	return text ? { format: "text", text: end === text ? text : `…${end}` } : undefined;
}

function fileSteps(files: FileDiff[], state: ActivityRow["state"]): ActivityRow[] {
	const steps = files.slice(0, MAX_FILES).map(({ action, path, from, added, removed, rows }): ActivityRow => {
		const shown = rows.slice(0, MAX_DIFF_ROWS).map((row) => (row.startsWith("@") ? "@@" : row));
		if (rows.length > shown.length) shown.push(`… ${plural(rows.length - shown.length, "more line")}`);
		return {
			kind: "step",
			state,
			verb: state === "running" ? "Editing" : FILE_VERBS[action],
			subject: from ? `${from} → ${path}` : path,
			outcome: `+${added} −${removed}`,
			body: shown.length > 0 ? { format: "diff", text: shown.join("\n") } : undefined,
		};
	});
	if (files.length <= MAX_FILES) return steps;
	return [...steps, { kind: "step", state, verb: "Edited", subject: plural(files.length - MAX_FILES, "more file") }];
}

/** Sessions of the replaced packages, and other extensions' tools, have other things under `files`. */
function changedFiles(details: unknown): FileDiff[] {
	const files = isRecord(details) && Array.isArray(details.files) ? details.files : [];
	return files.filter((file) => Array.isArray(file?.rows));
}

function patchSteps({ input, state, text, details }: ToolUse): ActivityRow[] {
	const applied = changedFiles(details);
	const files = applied.length > 0 ? applied : previewPatch(patchText(input) ?? "");
	if (state !== "failed") return fileSteps(files, state);
	const subject = files.map(({ path }) => path).join(", ");
	return [{ kind: "step", state, verb: "Could not edit", subject, body: outputBody(text) }];
}

function commandSteps({ name, input, state, text = "", details }: ToolUse): ActivityRow[] {
	const { command, exitCode, sessionId, status, error, output } = readResult(text, Object(details));
	const running = state === "running";
	let verb = running ? "Running" : sessionId === undefined ? "Ran" : "Started";
	if (name === "write_stdin") verb = argument(input, "chars") ? "Typed into" : running ? "Waiting for" : "Waited for";
	// A call that fails without an exit code may never have run, as when it was declined.
	if (state === "failed" && exitCode === undefined) verb = "Failed";
	const step: ActivityRow = {
		kind: "step",
		state: exitCode ? "failed" : state,
		verb,
		subject: argument(input, "cmd", "command") || (command ?? `session ${argument(input, "session_id")}`),
		outcome: status ?? (exitCode ? `exit ${exitCode}` : undefined),
		body: outputBody(error ?? output),
	};
	return [step, ...fileSteps(changedFiles(details), "done")];
}

/** A cell is shown as the calls that it made. The cell itself appears only if it made none, or failed. */
function cellSteps({ input, state, text, details }: ToolUse): ActivityRow[] {
	const { calls = [], earlierCalls } = Object(details) as Partial<CellDetails>;
	// A call that outlasts one result of its cell appears again in the next.
	const steps = calls
		.flatMap(stepsOf)
		.map((step): ActivityRow => (step.state === "running" && state !== "running" ? leftRunning(step) : step));
	if (earlierCalls)
		steps.unshift({ kind: "step", state: "done", verb: "Made", subject: plural(earlierCalls, "earlier call") });
	if (steps.length > 0 && state !== "failed") return steps;
	const verb = { running: "Running script", done: "Ran script", failed: "Script failed" }[state];
	return [...steps, { kind: "step", state, verb, subject: argument(input, "code"), body: outputBody(text) }];
}

const leftRunning = (step: ActivityRow): ActivityRow => ({ ...step, state: "done", verb: "Started" });

export function stepsOf(use: ToolUse): ActivityRow[] {
	const { name, input, state, text, details } = use;
	if (name === PATCH_TOOL) return patchSteps(use);
	if (name === "exec_command" || name === "write_stdin" || name === "bash") return commandSteps(use);
	if (name === "exec" || (isRecord(details) && "cellId" in details)) return cellSteps(use);
	const subject = argument(input, ...SUBJECT_ARGUMENTS);
	const outcome = state === "failed" ? "failed" : undefined;
	// Pi's own edit tool reports a diff as text.
	const diff = argument(details, "diff").split("\n").slice(0, MAX_DIFF_ROWS).join("\n");
	const body: ActivityRow["body"] = diff ? { format: "diff", text: diff } : outputBody(text);
	return [{ kind: "step", state, verb: name, subject, outcome, body }];
}

/** A message that a feature or another extension added to the session. Most say that a background command ended. */
export function noticeStep(content: string, details: unknown): ActivityRow {
	const [command, exitCode] = [argument(details, "command"), argument(details, "exitCode")];
	if (command && exitCode) {
		const state = exitCode === "0" ? "done" : "failed";
		const body = outputBody(argument(details, "recent"));
		return { kind: "step", state, verb: "Ended", subject: command, outcome: `exit ${exitCode}`, body };
	}
	// Our own notices bring a text for the user. Another extension's has only the model's, often inside a tag.
	const shown = argument(details, "shown") || content.replace(/^<[^>]+>\s*|\s*<\/[^>]+>$/g, "");
	const [subject = "", ...rest] = shown.split("\n");
	const body: ActivityRow["body"] = rest.length > 0 ? { format: "text", text: rest.join("\n") } : undefined;
	return { kind: "step", state: "done", verb: argument(details, "title") || "Notice", subject, body };
}
