/** Edits a request's tool declarations, wherever Pi's layout put them. */
import type { Item, RequestBody } from "../transport/types.ts";

export const SEARCH_TOOL = "web_search";
export const IMAGE_TOOL = "image_generation";
export const TOOL_SEARCH = "tool_search";
export type HostedName = typeof SEARCH_TOOL | typeof IMAGE_TOOL;

/** Replaces each declaration of a function with what `change` gives, or drops it. Returns whether there was one. */
export function editDeclaration(body: RequestBody, name: string, change: (tool: Item) => Item[]): boolean {
	let found = false;
	const edit = (tools: Item[]) => {
		const isNamed = (tool: Item) => tool.type === "function" && tool.name === name;
		if (!tools.some(isNamed)) return tools;
		found = true;
		return tools.flatMap<Item>((tool) => (isNamed(tool) ? change(tool) : tool));
	};
	if (body.tools) body.tools = edit(body.tools);
	for (let index = body.input.length - 1; index >= 0; index--) {
		const item = body.input[index];
		if (!Array.isArray(item?.tools)) continue;
		const tools = edit(item.tools);
		if (tools.length === 0 && item.type === "additional_tools") body.input = body.input.toSpliced(index, 1);
		else if (tools !== item.tools) body.input = body.input.with(index, { ...item, tools });
	}
	return found;
}

/** Hosted tools go at the top level, as Codex sends them. */
export function declareHosted(body: RequestBody, name: HostedName, contentTypes: string[]): void {
	// Text is the default, and OpenAI's public API does not document this field.
	const types = contentTypes.join() === "text" ? undefined : contentTypes;
	const tool =
		name === SEARCH_TOOL
			? { type: name, external_web_access: true, search_content_types: types }
			: { type: name, output_format: "png" };
	body.tools = [...(body.tools ?? []), tool];
	if (name !== SEARCH_TOOL) return;
	const included = Array.isArray(body.include) ? body.include : [];
	body.include = [...new Set([...included, "web_search_call.action.sources", "web_search_call.results"])];
}

/** Whether an error says that the endpoint lacks the tool, as opposed to failing this once. */
export function rejectsTool(name: HostedName, status: number | undefined, message: string): boolean {
	const refused = /unsupported|not (supported|enabled|available|allowed)|does not support|unknown tool/i.test(message);
	const named = new RegExp(`${name.replace("_", "[ _]")}(?!_call)`, "i").test(message);
	return refused && named && [400, 403, 404, 422].includes(status ?? 400);
}
