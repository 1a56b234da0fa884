/** Unless a function says `strict: false`, the service tries strict mode, and the model fills in every field. */
import { isRecord } from "../common/values.ts";
import { declaredTools, type ModelRequest } from "./inspect.ts";
import type { Item } from "./replies.ts";

const FILLERS: Record<string, unknown> = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };

function fill(value: unknown, schema: Item): unknown {
	if (value === undefined) {
		const [first = schema] = Array.isArray(schema.anyOf) ? schema.anyOf : [];
		return first.const ?? first.enum?.[0] ?? FILLERS[[first.type].flat()[0]] ?? null;
	}
	if (Array.isArray(value)) return value.map((element) => fill(element, Object(schema.items)));
	if (!isRecord(value) || !isRecord(schema.properties)) return value;
	const filled = Object.entries(schema.properties).map(([name, inner]) => [name, fill(value[name], Object(inner))]);
	return { ...value, ...Object.fromEntries(filled) };
}

/**
 * A scripted item as the model would write it for this request. With `always`, every function call is filled in, as
 * by a server that ignores `strict`.
 */
export function fillOptionalFields(item: Item, request: ModelRequest, always: boolean): Item {
	if (item.type !== "function_call") return item;
	const tool = declaredTools(request).findLast(({ name }) => name === item.name);
	// A tool that asks for strict mode has a schema without optional fields.
	if (!tool?.parameters || (typeof tool.strict === "boolean" && !always)) return item;
	try {
		return { ...item, arguments: JSON.stringify(fill(JSON.parse(String(item.arguments)), Object(tool.parameters))) };
	} catch {
		// The script sends broken arguments on purpose.
		return item;
	}
}
