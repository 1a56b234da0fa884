/** What the model is told about the `notebook` tool. */
import { Type } from "typebox";
import { isRecord } from "../common/values.ts";

const NOTEBOOK_ACTIONS = [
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
	/** Sessions of pi-codex-conversion wrap the arguments as JSON text in `input`. Empty fields count as not given. */
	prepareArguments(args: unknown) {
		const fields: unknown = isRecord(args) && typeof args.input === "string" ? JSON.parse(args.input) : args;
		if (!isRecord(fields)) return fields;
		const names = Array.isArray(fields.names) ? fields.names.filter((name) => name !== "") : fields.names;
		return Object.fromEntries(Object.entries({ ...fields, names }).filter(([, value]) => (value ?? "") !== ""));
	},
};
