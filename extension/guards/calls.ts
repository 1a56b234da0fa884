/** Shows a call of ours to each extension's `tool_call` hooks: first in Pi's terms, then as it is. */
import type { ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Equivalent } from "../../src/guards/equivalent.ts";
import { type Surroundings, translate } from "../../src/guards/translate.ts";
import { recordTyping } from "../../src/guards/typing.ts";
import type { HookOwner } from "../pi-compat/tool-hooks.ts";
import { createAnswerMemory } from "./ask-once.ts";
import { isOurs } from "./ours.ts";

/** Each equivalent needs an id of its own, and the same one for its call and its result. */
export const equivalentId = (toolCallId: string, index: number) => `${toolCallId}#${index + 1}`;

export interface Verdict {
	result: ToolCallEventResult | undefined;
	/** What the call does, after every rewrite. Empty when it is blocked. */
	equivalents: Equivalent[];
}

/** Stops at the first block, as Pi does. A hook that throws, or a rewrite that cannot be adopted, rejects. */
export async function reviewCall(
	event: ToolCallEvent,
	owners: HookOwner[],
	surroundings: Surroundings,
): Promise<Verdict> {
	const input = event.input as Record<string, unknown>;
	const equivalents = translateWhenChanged(event.toolName, input, surroundings);
	let result: ToolCallEventResult | undefined;

	for (const owner of owners.filter((each) => each.hasHook("tool_call"))) {
		const answers = createAnswerMemory();
		for (const [index, equivalent] of (isOurs(owner) ? [] : equivalents()).entries()) {
			const { toolName, implied } = equivalent;
			const before = JSON.stringify(equivalent.input);
			const shown = { ...event, toolName, toolCallId: equivalentId(event.toolCallId, index), input: equivalent.input };
			const verdict = await owner.emitCall(shown, implied ? answers.reusing : answers.asking);
			if (verdict?.block) return { result: verdict, equivalents: [] };
			if (JSON.stringify(equivalent.input) !== before) equivalent.adopt();
		}
		result = (await owner.emitCall(event, answers.reusing)) ?? result;
		if (result?.block) return { result, equivalents: [] };
	}
	const verdict = { result, equivalents: equivalents() };
	if (event.toolName === "write_stdin") recordTyping(input, surroundings.sessions);
	return verdict;
}

/** Later guards must see what earlier ones rewrote, and parsing a large patch again for each would be slow. */
function translateWhenChanged(tool: string, input: Record<string, unknown>, surroundings: Surroundings) {
	let known: { values: unknown[]; equivalents: Equivalent[] } | undefined;
	return () => {
		const values = Object.values(input).flat();
		const same = values.length === known?.values.length && values.every((value, at) => value === known?.values[at]);
		if (!known || !same) known = { values, equivalents: translate(tool, input, surroundings) };
		return known.equivalents;
	};
}
