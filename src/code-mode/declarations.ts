/** What the model is told about `exec` and `wait`. The Notebook's own tool is in `src/notebook/declaration.ts`. */
import { type Static, Type } from "typebox";
import { isRecord } from "../common/values.ts";

export const EXEC_NAME = "exec";

/** The names that `wait` and `notebook` have in this session, where another extension may hold the usual ones. */
export type ToolNames = Record<"wait" | "notebook", string>;

const OPENINGS = {
	code: "Run JavaScript in a fresh sandbox (top-level await, no Node APIs).",
	notebook:
		"Run JS or TS in a persistent Bun kernel (top-level await, imports). Top-level bindings last for the session and may be redeclared; globalThis.x lasts for the project.",
};

/** `core` are the usage lines of our own tools, and `promoted` those of other tools that asked for a line. */
export function describeExec(mode: "code" | "notebook", core: string[], promoted: string[]): string {
	return [
		`${OPENINGS[mode]} You see only what goes to text(v) or image(v). Also: store(k,v), load(k), exit(), yield_control(), setTimeout, ALL_TOOLS [{name,description}].`,
		'Optional first line: // @exec: {"yield_time_ms":30000,"max_output_tokens":10000}',
		"Batch independent reads in one cell with Promise.all. Wait for a command within one cell too: while (r.session_id) text(r = await tools.write_stdin({session_id: r.session_id, yield_time_ms: 270000}))",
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
	name: EXEC_NAME,
	label: EXEC_NAME,
	parameters: execParameters,
	constrainedSampling: { type: "grammar", variants: { openai_lark: "start: /[\\s\\S]+/" } } as const,
	prepareArguments: (args: unknown) =>
		({ code: isRecord(args) ? (args.code ?? args.input ?? args.source) : args }) as ExecArgs,
};

const waitParameters = Type.Object({
	cell_id: Type.String(),
	yield_time_ms: Type.Optional(Type.Number({ description: "Max 270000; returns as soon as the cell ends" })),
	max_tokens: Type.Optional(Type.Number({ description: "Output limit" })),
	terminate: Type.Optional(Type.Boolean()),
});
export type WaitArgs = Static<typeof waitParameters>;

export const WAIT_TOOL = {
	label: "wait",
	description: "Get new output from a running exec cell, or stop it.",
	parameters: waitParameters,
	/** A model may fill in every field. A limit of 0 would hide all output, so it counts as not given. */
	prepareArguments(args: unknown) {
		const given = Object.entries(isRecord(args) ? args : {}).filter(
			([name, value]) => value !== null && value !== "" && !(name === "max_tokens" && value === 0),
		);
		return Object.fromEntries(given) as WaitArgs;
	},
};
