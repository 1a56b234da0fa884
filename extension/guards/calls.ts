/** Shows a call of ours to each extension's `tool_call` hooks: first in Pi's terms, then as it is. */
import type { ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import type { Equivalent } from "../../src/guards/equivalent.ts";
import { type TranslationContext, translate } from "../../src/guards/translate.ts";
import { recordTyping } from "../../src/guards/typing.ts";
import type { ExtensionHooks } from "../pi-compat/tool-hooks.ts";
import { type GivenAnswer, withReusedAnswers } from "./ask-once.ts";
import { isOurs } from "./ours.ts";

/** Each equivalent needs an id of its own, and the same one for its call and its result. */
export const equivalentId = (toolCallId: string, index: number) => `${toolCallId}#${index + 1}`;

export interface Verdict {
	result: ToolCallEventResult | undefined;
	/** What the call does, after every rewrite. Empty when it is blocked. */
	equivalents: Equivalent[];
}

/** Stops at the first block, as Pi does. Rejects when a hook throws, or makes a rewrite that our call cannot express. */
export async function reviewCall(
	event: ToolCallEvent,
	extensions: ExtensionHooks[],
	context: TranslationContext,
): Promise<Verdict> {
	const input = event.input as Record<string, unknown>;
	const equivalents = translateWhenChanged(event.toolName, input, context);
	let result: ToolCallEventResult | undefined;

	for (const extension of extensions.filter((each) => each.hasHook("tool_call"))) {
		const { block, answers } = await showEquivalents(event, isOurs(extension) ? [] : equivalents(), extension);
		// By now the user has answered for all that the call does, so any of those answers covers the call itself.
		result = block ?? (await extension.emitCall(event, (ui) => withReusedAnswers(ui, answers, () => {}))) ?? result;
		if (result?.block) return { result, equivalents: [] };
	}
	const verdict = { result, equivalents: equivalents() };
	if (event.toolName === "write_stdin") recordTyping(input, context.sessions);
	return verdict;
}

/** Shows one extension each equivalent of a call. Resolves to its block, if any, and to what the user answered it. */
export async function showEquivalents(
	call: Pick<ToolCallEvent, "toolCallId" | "parentToolCallId">,
	equivalents: Equivalent[],
	extension: ExtensionHooks,
): Promise<{ block?: ToolCallEventResult; answers: GivenAnswer[] }> {
	const answers: GivenAnswer[] = [];
	/** The answers about the latest equivalent that has no `coveredBy`. Only these can cover the ones after it. */
	let aboutMain: GivenAnswer[] = [];
	for (const [index, { toolName, input, coveredBy, applyRewrite }] of equivalents.entries()) {
		const before = JSON.stringify(input);
		const reusable = aboutMain.filter(({ question }) => coveredBy?.(question));
		const given: GivenAnswer[] = [];
		const shown = {
			...call,
			type: "tool_call" as const,
			toolName,
			toolCallId: equivalentId(call.toolCallId, index),
			input,
		};
		const verdict = await extension.emitCall(shown, (ui) =>
			withReusedAnswers(ui, reusable, (answer) => given.push(answer)),
		);
		if (verdict?.block) return { block: verdict, answers };
		if (JSON.stringify(input) !== before) applyRewrite();
		answers.push(...given);
		if (!coveredBy) aboutMain = given;
	}
	return { answers };
}

/** Later guards must see what earlier ones rewrote, and parsing a large patch again for each would be slow. */
function translateWhenChanged(tool: string, input: Record<string, unknown>, context: TranslationContext) {
	let known: { values: unknown[]; equivalents: Equivalent[] } | undefined;
	return () => {
		const values = Object.values(input).flat();
		const same = values.length === known?.values.length && values.every((value, at) => value === known?.values[at]);
		if (!known || !same) known = { values, equivalents: translate(tool, input, context) };
		return known.equivalents;
	};
}
