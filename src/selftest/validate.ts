/** The loopback backend's refusals. */
import type { Item } from "./replies.ts";

const REQUIRED_FIELDS: Record<string, string[]> = {
	message: ["role", "content"],
	reasoning: ["summary"],
	function_call: ["call_id", "name", "arguments"],
	custom_tool_call: ["call_id", "name", "input"],
	function_call_output: ["call_id", "output"],
	custom_tool_call_output: ["call_id", "output"],
	additional_tools: ["role", "tools"],
	configuration_update: ["reasoning"],
	compaction: ["encrypted_content"],
	compaction_trigger: [],
	web_search_call: ["id"],
	image_generation_call: ["id"],
};

/** Why the service would refuse this conversation, if it would. */
export function findFault(input: Item[]): string | undefined {
	const calls = new Map<unknown, string>();
	const unanswered = new Set<unknown>();
	for (const [index, item] of input.entries()) {
		const type = item.type ?? "message";
		const fields = REQUIRED_FIELDS[type];
		if (!fields) return `input[${index}] has the unknown type ${type}`;
		const missing = fields.find((field) => item[field] === undefined || item[field] === null);
		if (missing) return `input[${index}] (${type}) lacks ${missing}`;

		if (type.endsWith("_output")) {
			if (`${calls.get(item.call_id)}_output` !== type) return `No tool call found for ${type} ${item.call_id}`;
			unanswered.delete(item.call_id);
		} else if (fields.includes("call_id")) {
			calls.set(item.call_id, type);
			unanswered.add(item.call_id);
		}
	}
	const [open] = unanswered;
	return open === undefined ? undefined : `No tool output found for call ${open}`;
}
