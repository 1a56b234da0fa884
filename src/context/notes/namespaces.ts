/** Codex's history and notes service: its endpoints, and the namespace form that its tools take on the wire. */
import { isRecord } from "../../common/values.ts";
import type { Item } from "../entries.ts";
import { ACTIONS, FIELDS, type Field, type Namespace, PURPOSES } from "./actions.ts";

/** The model encrypts these itself. */
export const ENCRYPTED_FIELDS: readonly Field[] = ["query", "text"];
const NULLABLE_FIELDS: readonly Field[] = [
	"agent_name",
	"role",
	"tool_name",
	"tool_namespace",
	"window_id",
	"prefix",
	"path_prefix",
	"start_line",
	"stop_line",
];
/** How every result from the session's own storage begins. */
const LOCAL_RESULT = '{"source":"pi-session"';

const isNamespace = (name: unknown): name is Namespace => name === "history" || name === "notes";

function namespaceTool(name: Namespace): Item {
	const tools = Object.entries(ACTIONS[name]).map(([action, { about, required, optional }]) => {
		const schema = (field: Field) => {
			if (ENCRYPTED_FIELDS.includes(field)) return { ...FIELDS[field], encrypted: true };
			const nullable = NULLABLE_FIELDS.includes(field) && optional.includes(field);
			return nullable ? { anyOf: [FIELDS[field], { type: "null" }] } : FIELDS[field];
		};
		const properties = Object.fromEntries([...required, ...optional].sort().map((field) => [field, schema(field)]));
		const parameters = { type: "object", properties, ...(required.length > 0 && { required }) };
		return { type: "function", name: action, description: `${about}.`, strict: false, parameters };
	});
	return { type: "namespace", name, description: PURPOSES[name], tools };
}

export function toNamespaceTools(tools: Item[]): Item[] {
	return tools.map((tool) => (tool.type === "function" && isNamespace(tool.name) ? namespaceTool(tool.name) : tool));
}

function parseArguments(item: Item): Record<string, unknown> | undefined {
	try {
		const value: unknown = JSON.parse(String(item.arguments));
		return isRecord(value) ? value : undefined;
	} catch {
		return undefined;
	}
}

/**
 * Sessions store a call as `notes({action})`; the service knows it as `notes.<action>`. Local calls stay as they are.
 */
export function toNamespaceInput(input: Item[]): Item[] {
	const isLocal = ({ output }: Item) => typeof output === "string" && output.startsWith(LOCAL_RESULT);
	const local = new Set(input.filter(isLocal).map((item) => item.call_id));
	return input.map((item) => {
		if (Array.isArray(item.tools)) return { ...item, tools: toNamespaceTools(item.tools) };
		if (item.type !== "function_call" || !isNamespace(item.name) || local.has(item.call_id)) return item;
		const { action, ...fields } = parseArguments(item) ?? {};
		if (typeof action !== "string") return item;
		return { ...item, name: action, arguments: JSON.stringify(fields), namespace: item.name };
	});
}

/** Turns the model's call of `notes.<action>` into the `notes({action})` call that Pi knows. */
export function toFunctionCall(item: Item): Item {
	const { namespace, ...call } = item;
	if (item.type !== "function_call" || !isNamespace(namespace)) return item;
	const fields = parseArguments(item);
	return {
		...call,
		name: namespace,
		arguments: fields ? JSON.stringify({ action: item.name, ...fields }) : item.arguments,
	};
}
