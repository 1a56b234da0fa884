/** The actions of the `history` and `notes` tools, with Codex's names and parameters. */
import { isRecord } from "../../common/values.ts";

export type Namespace = "history" | "notes";
type Schema = { type: "string" | "integer" | "boolean"; enum?: readonly string[] };

const TEXT = { type: "string" } as const;
const INTEGER = { type: "integer" } as const;
const FLAG = { type: "boolean" } as const;

export const FIELDS = {
	agent_name: TEXT,
	window_id: TEXT,
	item_id: TEXT,
	query: TEXT,
	role: { type: "string", enum: ["user", "assistant", "tool", "system", "developer"] },
	tool_name: TEXT,
	tool_namespace: TEXT,
	limit: INTEGER,
	recent_first: FLAG,
	max_chars_per_item: INTEGER,
	offset_chars: INTEGER,
	limit_chars: INTEGER,
	cursor: TEXT,
	path: TEXT,
	text: TEXT,
	start_line: INTEGER,
	stop_line: INTEGER,
	prefix: TEXT,
	max_results: INTEGER,
	file_order: { type: "string", enum: ["ascending", "descending"] },
	file_order_by: { type: "string", enum: ["name", "created_at", "updated_at"] },
	path_prefix: TEXT,
	max_files: INTEGER,
	max_matches_per_file: INTEGER,
	recent_file_first: FLAG,
} as const satisfies Record<string, Schema>;

export type Field = keyof typeof FIELDS;
type Values = { string: string; integer: number; boolean: boolean };
export type Params = { action: string } & { [F in Field]?: Values[(typeof FIELDS)[F]["type"]] | null };

export interface Action {
	about: string;
	required: Field[];
	optional: Field[];
}

const PAGE: Field[] = ["agent_name", "cursor", "limit", "recent_first"];
const FILTERS: Field[] = [...PAGE, "role", "tool_name", "tool_namespace", "window_id"];

// The service reserves these schemas, down to the order of `required`, and refuses a request that has others.
// biome-ignore format: a table reads best with one action on a line
export const ACTIONS: Record<Namespace, Record<string, Action>> = {
	history: {
		list_windows: { about: "List context windows", required: [], optional: PAGE },
		list_items: { about: "List items with previews", required: [], optional: [...FILTERS, "max_chars_per_item"] },
		read_item: { about: "Read one item", required: ["item_id", "window_id"], optional: ["agent_name", "offset_chars", "limit_chars"] },
		search_contents: { about: "Find items by literal, case-sensitive text", required: ["query"], optional: FILTERS },
	},
	notes: {
		list_files_by_prefix: { about: "List notes", required: [], optional: ["prefix", "cursor", "max_results", "file_order", "file_order_by"] },
		read_file: { about: "Read a note; lines count from 1, or from the end if negative", required: ["path"], optional: ["start_line", "stop_line"] },
		search_contents: { about: "Find lines by literal, case-sensitive text", required: ["query"], optional: ["path_prefix", "cursor", "max_files", "max_matches_per_file", "recent_file_first"] },
		write_file: { about: "Create or replace a note", required: ["text", "path"], optional: [] },
		append_to_file: { about: "Add to a note", required: ["text", "path"], optional: [] },
	},
};

export const PURPOSES: Record<Namespace, string> = {
	history: "This session's stored conversation, earlier context windows included.",
	notes: "Your private notes, which outlive context windows. Paths are relative, or <agent>/notes/<path>.",
};

/** For the fields whose name does not say enough. The reserved schemas of Remote storage do not get these. */
const FIELD_HELP: Partial<Record<Field, string>> = {
	agent_name: "Another agent's path; omit for your own",
	cursor: "next_cursor of the previous page",
	offset_chars: "read_item: where to start",
	prefix: "list_files_by_prefix: start of the path",
	path_prefix: "search_contents: start of the path",
};

/** A model may fill in every field. `""` and `0` then mean "not given", except that a note's text can be empty. */
export function withoutFillers(input: Record<string, unknown>): Record<string, unknown> {
	const isFiller = (field: string, value: unknown) =>
		value === null || value === 0 || (value === "" && field !== "text");
	return Object.fromEntries(Object.entries(input).filter(([field, value]) => !isFiller(field, value)));
}

/** The one function tool that takes every action of a namespace. */
export function declareTool(namespace: Namespace) {
	const actions = Object.entries(ACTIONS[namespace]);
	const fields = new Set(actions.flatMap(([, { required, optional }]) => [...required, ...optional]));
	const usage = actions.map(([name, { about, required }]) => `${name}(${required.join(", ")}): ${about}.`);
	const properties = Object.fromEntries(
		[...fields].map((field) => [
			field,
			{ ...FIELDS[field], ...(FIELD_HELP[field] && { description: FIELD_HELP[field] }) },
		]),
	);
	return {
		description: [PURPOSES[namespace], ...usage].join("\n"),
		parameters: {
			type: "object",
			properties: { action: { type: "string", enum: actions.map(([name]) => name) }, ...properties },
			required: ["action"],
		},
		prepareArguments: (input: unknown) => (isRecord(input) ? withoutFillers(input) : {}),
	};
}
