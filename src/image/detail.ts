/** Pi sends every image with `detail: "auto"`. This gives those of `view_image` the detail that the model asked for. */
import { isRecord } from "../common/values.ts";

export const VIEW_TOOL = "view_image";

/** Reads only the request itself, so that a resumed session sends the same bytes. Replaces items, never edits them. */
export function markDetail(input: Record<string, unknown>[]): void {
	const asked = new Map<unknown, string>();
	for (const [index, item] of input.entries()) {
		const detail = asked.get(item.call_id);
		if (detail && Array.isArray(item.output)) {
			const output = item.output.map((part) => (isRecord(part) && part.detail ? { ...part, detail } : part));
			input[index] = { ...item, output };
		} else if (item.name === VIEW_TOOL) {
			asked.set(item.call_id, /"detail":\s*"original"/.test(String(item.arguments)) ? "original" : "high");
		}
	}
}
