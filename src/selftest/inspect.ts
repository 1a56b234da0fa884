/** Reads a recorded request the way a model would, in any of the body layouts. */
import type { ModelRequest } from "./backend.ts";
import type { Item } from "./replies.ts";

/** Every tool declared so far, with namespaces opened. */
export function declaredTools({ body, input }: ModelRequest): Item[] {
	const lists = [
		body.tools ?? [],
		...input.filter((item) => item.type === "additional_tools").map((item) => item.tools),
	];
	return (lists.flat() as Item[]).flatMap<Item>((tool) =>
		tool.type === "namespace" ? (tool.tools as Item[]) : [tool],
	);
}

export function toolNames(request: ModelRequest): string[] {
	return declaredTools(request).map((tool) => String(tool.name ?? tool.type));
}

/** The text of a message or a tool output. */
export function textOf(item: Item): string {
	const content = item.output ?? item.content ?? "";
	return typeof content === "string" ? content : (content as Item[]).map((part) => part.text ?? "").join("");
}

export function toolOutputs({ input }: ModelRequest): Item[] {
	return input.filter((item) => item.type?.endsWith("_call_output"));
}

/** The texts of the messages of one role. The system prompt is the first developer text. */
export function messages({ body, input }: ModelRequest, role: "developer" | "user" | "assistant"): string[] {
	const texts = input.filter((item) => item.role === role && item.content).map(textOf);
	return role === "developer" && body.instructions ? [String(body.instructions), ...texts] : texts;
}
