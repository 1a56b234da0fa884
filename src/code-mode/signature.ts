/** A tool's JSON Schema as a TypeScript signature, for `ALL_TOOLS`. */
import { isRecord } from "../common/values.ts";

/** Deeper and later parts become `unknown`, as does a reference to a schema from inside itself. */
const MAX_DEPTH = 12;
const MAX_NODES = 2000;

export const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;

export function typeOf(root: unknown): string {
	let nodes = 0;

	function render(schema: unknown, within: unknown[]): string {
		if (!isRecord(schema) || within.includes(schema) || within.length > MAX_DEPTH || ++nodes > MAX_NODES)
			return "unknown";
		const inner = (part: unknown) => render(part, [...within, schema]);
		const union = schema.anyOf ?? schema.oneOf;
		if (typeof schema.$ref === "string") {
			const path = schema.$ref.split("/").slice(1);
			return inner(path.reduce<unknown>((at, key) => (isRecord(at) ? at[key] : undefined), root));
		}
		if ("const" in schema) return JSON.stringify(schema.const);
		if (Array.isArray(schema.enum)) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
		if (Array.isArray(union) && !schema.properties) return union.map(inner).join(" | ");
		if (Array.isArray(schema.allOf) && !schema.properties) return `(${schema.allOf.map(inner).join(") & (")})`;
		if (Array.isArray(schema.type)) return schema.type.map((type) => inner({ ...schema, type })).join(" | ");
		if (schema.type === "array") return `Array<${inner(schema.items)}>`;
		if (schema.type === "integer") return "number";
		if (schema.type !== undefined && schema.type !== "object") return String(schema.type);
		if (!isRecord(schema.properties)) {
			return schema.type ? `Record<string, ${inner(schema.additionalProperties)}>` : "unknown";
		}
		const required = Array.isArray(schema.required) ? schema.required : [];
		const fields = Object.entries(schema.properties).map(([key, field]) => {
			const note = isRecord(field) && field.description ? ` /* ${field.description} */` : "";
			return `${IDENTIFIER.test(key) ? key : JSON.stringify(key)}${required.includes(key) ? "" : "?"}: ${inner(field)}${note}`;
		});
		return `{${fields.join("; ")}}`;
	}

	return render(root, []);
}
