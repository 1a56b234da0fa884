/** The results of the notes tools, put in words for people. */
import { plural } from "../../common/text.ts";
import { isRecord } from "../../common/values.ts";

type Fields = Record<string, unknown>;

function listed(list: unknown[], noun: string, lines: (fields: Fields) => string[]): [string, string] {
	return [plural(list.length, noun), list.filter(isRecord).flatMap(lines).join("\n")];
}

function noteLines({ path, matches }: Fields): string[] {
	const found = Array.isArray(matches) ? matches.filter(isRecord) : [];
	return [String(path), ...found.map(({ line_number, line }) => `  ${line_number}: ${line}`)];
}

/** One line, and what there is to read beyond it. Undefined for a shape that only Codex's service knows. */
export function describeResult(details: unknown, input: Fields): [line: string, body?: string] | undefined {
	if (!isRecord(details)) return undefined;
	if (typeof details.remainingTokens === "number")
		return [`${plural(details.remainingTokens, "token")} (${details.remainingPercent}%)`];
	const { file, files, item, items, windows, encrypted_output } = Object(details.codexHistoryNotes) as Fields;
	if (encrypted_output) return ["Encrypted by Codex"];
	if (file === null || item === null) return ["Not found"];
	if (isRecord(file)) return [plural(Number(file.bytes), "byte"), String(file.content ?? input.text)];
	if (isRecord(item)) return [`From ${item.tool_name ?? item.role}`, String(item.content)];
	if (Array.isArray(files)) return listed(files, "note", noteLines);
	if (Array.isArray(items)) return listed(items, "item", (at) => [`${at.role}: ${at.truncated_content}`]);
	if (Array.isArray(windows))
		return listed(windows, "window", (at) => [`${at.window_id}: ${plural(Number(at.item_count), "item")}`]);
	return undefined;
}
