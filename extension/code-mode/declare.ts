/** What the model is told about `exec`, `wait` and `notebook`. */
import { type Static, Type } from "typebox";
import { isRecord } from "../../src/common/values.ts";

export const EXEC = "exec";

/** The names that `wait` and `notebook` have in this session, where another extension may hold the usual ones. */
export type ToolNames = Record<"wait" | "notebook", string>;

const OPENINGS = {
	code: "Run JavaScript in a fresh sandbox (top-level await, no Node APIs).",
	notebook:
		"Run JS or TS in a persistent Bun kernel (top-level await, imports). Top-level bindings last for the session and may be redeclared; globalThis.x lasts for the project.",
};

export function describeExec(mode: "code" | "notebook", core: string[], promoted: string[]): string {
	return [
		`${OPENINGS[mode]} You see only what goes to text(v) or image(v). Also: store(k,v), load(k), exit(), yield_control(), setTimeout, ALL_TOOLS [{name,description}].`,
		'Optional first line: // @exec: {"yield_time_ms":30000,"max_output_tokens":10000}',
		"Await tools.*:",
		...core.map((usage) => usage.replace(/^tools\./, "")),
		...(core.some((usage) => usage.includes("apply_patch"))
			? ["A bare patch may be the whole input: best if it has backticks or backslashes."]
			: []),
		...promoted,
	].join("\n");
}

const execParameters = Type.Object({ code: Type.String() });
export type ExecArgs = Static<typeof execParameters>;

export const EXEC_TOOL = {
	name: EXEC,
	label: EXEC,
	parameters: execParameters,
	constrainedSampling: { type: "grammar", variants: { openai_lark: "start: /[\\s\\S]+/" } } as const,
	prepareArguments: (args: unknown) =>
		({ code: isRecord(args) ? (args.code ?? args.input ?? args.source) : args }) as ExecArgs,
};

const waitParameters = Type.Object({
	cell_id: Type.String(),
	yield_time_ms: Type.Optional(Type.Number()),
	max_tokens: Type.Optional(Type.Number()),
	terminate: Type.Optional(Type.Boolean()),
});
export type WaitArgs = Static<typeof waitParameters>;

export const WAIT_TOOL = {
	label: "wait",
	description: "Get new output from a running exec cell, or stop it.",
	parameters: waitParameters,
};

export const NOTEBOOK_ACTIONS = [
	...["status", "list", "checkpoint", "restart", "diagnostics", "reset"],
	...["save", "load", "pin", "unpin", "release", "prune"],
] as const;

export const NOTEBOOK_TOOL = {
	label: "notebook",
	description: `Manage the exec kernel; it checkpoints after each cell.
status, list: bindings, saved profiles (query: glob). restart: return to the checkpoint. reset: drop the session's bindings. save, load: a profile (name). release (names), prune (query): delete unpinned bindings. pin, unpin (names): keep for the project.
A pinned function with hook "tool_result" gets {type,toolName,input,status,result?,error?} after each tools.* call; "startup" runs in each new kernel, without tools; false removes it.
Checkpoints hold cloneable data and function source, not closures, imports or handles. A value's .description and .usage show in status.`,
	parameters: Type.Object({
		action: Type.String({ enum: NOTEBOOK_ACTIONS }),
		query: Type.Optional(Type.String()),
		name: Type.Optional(Type.String()),
		names: Type.Optional(Type.Array(Type.String())),
		hook: Type.Optional(Type.Union([Type.String({ enum: ["tool_result", "startup"] }), Type.Boolean()])),
	}),
	/** Some sessions wrap the arguments as JSON text in `input`. */
	prepareArguments: (args: unknown) =>
		isRecord(args) && typeof args.input === "string" ? JSON.parse(args.input) : args,
};
