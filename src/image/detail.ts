/** Pi sends every image with `detail: "auto"`. This marks those that the model asked to see in their original size. */
import { isRecord } from "../common/values.ts";

export const VIEW_TOOL = "view_image";

/** Reads only the request itself, so that a resumed session sends the same bytes. Replaces items, never edits them. */
export function markOriginalDetail(input: Record<string, unknown>[]): void {
	const asked = new Set<unknown>();
	for (const [index, item] of input.entries()) {
		if (item.name === VIEW_TOOL && /"detail":\s*"original"/.test(String(item.arguments))) asked.add(item.call_id);
		else if (asked.size > 0 && asked.has(item.call_id) && Array.isArray(item.output)) {
			const output = item.output.map((part) =>
				isRecord(part) && part.detail ? { ...part, detail: "original" } : part,
			);
			input[index] = { ...item, output };
		}
	}
}
