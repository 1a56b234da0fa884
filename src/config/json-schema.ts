/** The settings as a JSON Schema, for editors. */
import type { Field } from "./fields.ts";
import { nest } from "./load.ts";
import { SCHEMA, SETTING_KEYS } from "./schema.ts";

function shapeOf(field: Field): object {
	const string = { type: "string" };
	switch (field.kind) {
		case "flag":
			return field.members
				? { type: ["boolean", "object"], additionalProperties: { enum: [true, false, ...(field.words ?? [])] } }
				: { type: "boolean" };
		case "choice":
			return { enum: field.options };
		case "integer":
			return { type: "integer", minimum: field.min, maximum: field.max };
		case "text":
			// JSON Schema has no flags for a pattern.
			return field.pattern?.flags === "" ? { ...string, pattern: field.pattern.source } : string;
		case "list":
			return { type: "array", items: string };
		case "model":
			return { type: "object", properties: { provider: string, modelId: string }, required: ["provider", "modelId"] };
	}
}

export function jsonSchema(): object {
	const leaves = SETTING_KEYS.map((key) => {
		const field: Field = SCHEMA[key];
		const description = field.only ? `${field.help} Read only from the ${field.only} file.` : field.help;
		return [key, { title: field.label, description, ...shapeOf(field), default: field.default }];
	});
	const members = Object.entries(nest(Object.fromEntries(leaves)));
	return {
		$schema: "http://json-schema.org/draft-07/schema#",
		title: "pi-codex settings",
		type: "object",
		properties: Object.fromEntries(
			members.map(([name, value]) => [name, name in SCHEMA ? value : { type: "object", properties: value }]),
		),
	};
}
