/** Shows a result of ours to each extension's `tool_result` hooks in Pi's terms, so that those which mask secrets do. */
import type { ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { resultText } from "../../src/common/text.ts";
import type { Equivalent } from "../../src/guards/equivalent.ts";
import type { HookOwner } from "../pi-compat/tool-hooks.ts";
import { equivalentId } from "./calls.ts";
import { isOurs } from "./ours.ts";

type Content = ToolResultEvent["content"];

/**
 * The text that hooks have put before or after one call's result. A hook that adds a note to every tool's result sees
 * ours several times, and the model should read that note once.
 */
export class AddedNotes {
	readonly #seen = new Set<string>();

	/** Whether `after` is `before` with nothing more than a note that this result has already. */
	isRepeat(before: Content, after: Content): boolean {
		const [old, text] = [resultText({ content: before }), resultText({ content: after })];
		const at = text.indexOf(old);
		if (at < 0 || text === old) return false;
		const note = (text.slice(0, at) + text.slice(at + old.length)).trim();
		const imageCount = (content: Content) => content.filter((part) => part.type === "image").length;
		const repeated = this.#seen.has(note) && imageCount(before) === imageCount(after);
		this.#seen.add(note);
		return repeated;
	}
}

/** Passes `result`'s content through every equivalent in turn. Resolves to the same array if no hook changed it. */
export async function reviewAsEquivalents(
	result: Pick<ToolResultEvent, "toolCallId" | "parentToolCallId" | "content" | "isError">,
	equivalents: Pick<Equivalent, "toolName" | "input">[],
	owners: HookOwner[],
	notes: AddedNotes,
): Promise<Pick<ToolResultEvent, "content" | "isError">> {
	let { content, isError } = result;
	for (const owner of owners.filter((each) => each.hasHook("tool_result") && !isOurs(each))) {
		for (const [index, { toolName, input }] of equivalents.entries()) {
			const changes = await owner.emitResult({
				type: "tool_result",
				toolName,
				toolCallId: equivalentId(result.toolCallId, index),
				parentToolCallId: result.parentToolCallId,
				input,
				content,
				details: undefined,
				isError,
			});
			if (changes?.content && !notes.isRepeat(content, changes.content)) content = changes.content;
			isError = changes?.isError ?? isError;
		}
	}
	return { content, isError };
}
