/** Shows a result of ours to each extension's `tool_result` hooks in Pi's terms, so that those which mask secrets do. */
import type { ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { resultText } from "../../src/common/text.ts";
import type { Equivalent } from "../../src/guards/equivalent.ts";
import type { ExtensionHooks } from "../pi-compat/tool-hooks.ts";
import { equivalentId } from "./calls.ts";
import { isOurs } from "./ours.ts";

type Content = ToolResultEvent["content"];

/** A hook that adds a note to every tool's result sees ours several times, and the model should read that note once. */
export class AddedNotes {
	readonly #changes: { from: string; to: string }[] = [];

	/** Whether `after` is `before` with nothing more than text that an earlier change to this result has added. */
	recordAndCheckRepeat(before: Content, after: Content): boolean {
		const [from, to] = [resultText({ content: before }), resultText({ content: after })];
		const note = to.includes(from) ? to.replace(from, "").trim() : "";
		const addedBefore = this.#changes.some((change) => change.to.includes(note) && !change.from.includes(note));
		this.#changes.push({ from, to });
		return addedBefore && imageCount(before) === imageCount(after);
	}
}

const imageCount = (content: Content) => content.filter((part) => part.type === "image").length;

/** Passes `result`'s content through every equivalent in turn. Resolves to the same array if no hook changed it. */
export async function reviewAsEquivalents(
	result: Pick<ToolResultEvent, "toolCallId" | "parentToolCallId" | "content" | "isError">,
	equivalents: Pick<Equivalent, "toolName" | "input">[],
	extensions: ExtensionHooks[],
	notes: AddedNotes,
): Promise<Pick<ToolResultEvent, "content" | "isError">> {
	let { content, isError } = result;
	for (const extension of extensions.filter((each) => each.hasHook("tool_result") && !isOurs(each))) {
		for (const [index, { toolName, input }] of equivalents.entries()) {
			const changes = await extension.emitResult({
				type: "tool_result",
				toolName,
				toolCallId: equivalentId(result.toolCallId, index),
				parentToolCallId: result.parentToolCallId,
				input,
				content,
				details: undefined,
				isError,
			});
			if (changes?.content && !notes.recordAndCheckRepeat(content, changes.content)) content = changes.content;
			isError = changes?.isError ?? isError;
		}
	}
	return { content, isError };
}
