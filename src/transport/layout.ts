/** Puts a body that Pi built, with prompt and tools on top or in the input, into the layout that a route wants. */
import type { Wire } from "../profiles/profile.ts";
import { mapImages } from "./images.ts";
import type { Item, RequestBody } from "./types.ts";

const DEFAULT_NAMESPACE = "functions";

export function applyLayout(body: RequestBody, wire: Wire): RequestBody {
	// Older Pi releases put the prompt in `instructions`. GPT-6.2 reads that field after the input, so it is never cached,
	// and a prewarm cannot be continued if it differs. So the prompt is a developer message unless a profile says not.
	const placed = placePrompt(body, (!wire.lite && wire.systemPromptPlacement) || "developer");
	if (!wire.parallelCalls) placed.parallel_tool_calls = false;
	if (placed.reasoning && wire.reasoningSummary) {
		const summary = wire.reasoningSummary === "none" ? undefined : wire.reasoningSummary;
		placed.reasoning = { ...placed.reasoning, summary };
	}
	return wire.lite ? toLite(placed) : placed;
}

function placePrompt(body: RequestBody, placement: Wire["systemPromptPlacement"]): RequestBody {
	const { instructions, ...rest } = body;
	const at = body.input[0]?.type === "additional_tools" ? 1 : 0;
	if (placement === "developer" && instructions)
		return { ...rest, input: body.input.toSpliced(at, 0, { role: "developer", content: instructions }) };
	const { role, content } = body.input[at] ?? {};
	const isPrompt = (role === "developer" || role === "system") && typeof content === "string";
	if (placement === "instructions" && !instructions && isPrompt)
		return { ...rest, instructions: content, input: body.input.toSpliced(at, 1) };
	return { ...body };
}

function toLite({ tools, max_output_tokens: _cap, ...body }: RequestBody): RequestBody {
	const head = tools?.length ? [{ type: "additional_tools", role: "developer", tools }] : [];
	return {
		...body,
		input: [...head, ...body.input].map(toLiteItem),
		reasoning: { ...body.reasoning, context: "all_turns" },
	};
}

function toLiteItem(item: Item): Item {
	if (item.type === "additional_tools") return { ...item, tools: inNamespaces(item.tools as Item[]) };
	if (item.namespace === DEFAULT_NAMESPACE) return { ...item, namespace: undefined };
	const plain = mapImages(item, ({ detail: _detail, ...image }) => image);
	if (plain.type || plain.role === "assistant") return plain;
	const { role, content } = plain;
	return {
		type: "message",
		role: role === "system" ? "developer" : role,
		content: typeof content === "string" ? [{ type: "input_text", text: content }] : content,
	};
}

/** Lite takes only namespaces, so plain tools go into the default one and hosted tools are left out. */
function inNamespaces(tools: Item[]): Item[] {
	const plain = tools.filter(({ type }) => type === "function" || type === "custom");
	const functions = { type: "namespace", name: DEFAULT_NAMESPACE, description: "", tools: plain };
	return [...(plain.length > 0 ? [functions] : []), ...tools.filter(({ type }) => type === "namespace")];
}
