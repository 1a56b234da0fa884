/** Keeps the server from putting function tools into strict mode. */
import type { Item, RequestBody } from "./types.ts";

function withStrictOff(tools: Item[]): Item[] {
	return tools.map((tool) => {
		if (tool.type === "namespace" && Array.isArray(tool.tools)) return { ...tool, tools: withStrictOff(tool.tools) };
		return tool.type === "function" && typeof tool.strict !== "boolean" ? { ...tool, strict: false } : tool;
	});
}

export function declaresTools({ tools, input }: RequestBody): boolean {
	return Boolean(tools?.length) || input.some((item) => Array.isArray(item.tools));
}

/**
 * Says `strict: false` on each function that has no word on it, wherever it is declared. Otherwise the server tries
 * strict mode, in which the model invents a value for every optional field.
 */
export function turnStrictModeOff(body: RequestBody, compat: object | undefined): RequestBody {
	// A provider that is configured so may refuse the field.
	if (Object(compat).supportsStrictMode === false) return body;
	return {
		...body,
		input: body.input.map((item) => (Array.isArray(item.tools) ? { ...item, tools: withStrictOff(item.tools) } : item)),
		...(body.tools && { tools: withStrictOff(body.tools) }),
	};
}
