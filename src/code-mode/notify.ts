/**
 * What a cell passes to `notify`. Pi stores one result for a call, so each notification is a tagged passage at the end
 * of it, which any provider can read. A request to Codex carries them as further outputs of the call.
 */
import type { Item } from "../transport/types.ts";

const [OPEN, CLOSE] = ["<exec_notification>", "</exec_notification>"];

export const tagNotifications = (texts: string[]) => texts.map((text) => `\n${OPEN}${text}${CLOSE}`).join("");

/** A result's own text, then its notifications. */
export function untagNotifications(text: string): [main: string, ...notifications: string[]] {
	const start = text.endsWith(CLOSE) ? text.indexOf(`\n${OPEN}`) : -1;
	if (start < 0) return [text];
	return [text.slice(0, start), ...text.slice(start + OPEN.length + 1, -CLOSE.length).split(`${CLOSE}\n${OPEN}`)];
}

/** The item, followed by an output for each of its notifications. */
export function splitNotifications(item: Item): Item | Item[] {
	if (item.type !== "custom_tool_call_output") return item;
	const { type, call_id, output } = item;
	const [first, ...images] = Array.isArray(output) ? output : [{ text: output }];
	const [text, ...notifications] = untagNotifications(String(first?.text));
	if (notifications.length === 0) return item;
	return [
		{ ...item, output: Array.isArray(output) ? [{ ...first, text }, ...images] : text },
		...notifications.map((notification) => ({ type, call_id, name: "exec", output: notification })),
	];
}
