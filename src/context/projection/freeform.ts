/**
 * Pi replays a call of a freeform tool from one named argument, and fails the whole request without it. A call that has
 * other arguments, because it was made as a function call or while the tool was off, would fail every later request.
 */
import { getDeclaredTools, type ToolCall } from "@earendil-works/pi-ai";
import { type AgentMessage, callsOf } from "../entries.ts";

/** The messages with every such call repaired, or undefined when there is none. */
export function repairFreeformCalls(messages: AgentMessage[]): AgentMessage[] | undefined {
	const inputs = new Map<string, string>();
	const declarations = messages.filter((message) => message.role === "system");
	for (const { name, constrainedSampling: sampling, parameters } of getDeclaredTools(declarations))
		if (sampling && sampling.type === "grammar") inputs.set(name, Reflect.get(parameters, "required")?.[0]);

	function missingArgument(call: ToolCall): string | undefined {
		const input = inputs.get(call.name);
		return input && typeof call.arguments?.[input] !== "string" ? input : undefined;
	}
	function repair(call: ToolCall): ToolCall {
		const input = missingArgument(call);
		if (!input) return call;
		const [only, ...more] = Object.values(call.arguments ?? {});
		const text = typeof only === "string" && more.length === 0 ? only : JSON.stringify(call.arguments ?? {});
		return { ...call, arguments: { [input]: text } };
	}

	if (!messages.some((message) => callsOf(message).some(missingArgument))) return undefined;
	return messages.map((message) =>
		message.role === "assistant"
			? { ...message, content: message.content.map((part) => (part.type === "toolCall" ? repair(part) : part)) }
			: message,
	);
}
