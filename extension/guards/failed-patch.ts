/** A patch that fails quotes the file's nearest lines, which Pi's `edit` never does. That is a read, and guarded as one. */
import type { ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { resultText } from "../../src/common/text.ts";
import { type Equivalent, readEquivalent } from "../../src/guards/equivalent.ts";
import type { ExtensionHooks } from "../pi-compat/tool-hooks.ts";
import { showEquivalents } from "./calls.ts";
import { isOurs } from "./ours.ts";

/** The result without its quotes if a guard refuses the read. Otherwise the reads, for the result hooks to mask. */
export async function reviewQuotedLines(
	result: ToolResultEvent,
	equivalents: Equivalent[],
	extensions: ExtensionHooks[],
): Promise<{ content: ToolResultEvent["content"]; reads: Equivalent[] }> {
	const [cause = "", ...quotes] = resultText(result).split("\n");
	const edited = equivalents.flatMap(({ toolName, input }) => (toolName === "edit" ? String(input.path) : []));
	const named = edited.filter((path) => cause.includes(path));
	const reads =
		quotes.length === 0 ? [] : (named.length > 0 ? named : edited).map((path) => readEquivalent(path, () => {}));
	const call = { toolCallId: `${result.toolCallId}#quote`, parentToolCallId: result.parentToolCallId };
	for (const extension of extensions.filter((each) => !isOurs(each))) {
		const { block } = await showEquivalents(call, reads, extension).catch(() => ({ block: { reason: undefined } }));
		if (!block) continue;
		const text = `${cause}\nThe file's lines are not shown. ${block.reason ?? "A guard refused the read."}`;
		return { content: [{ type: "text", text }], reads: [] };
	}
	return { content: result.content, reads };
}
