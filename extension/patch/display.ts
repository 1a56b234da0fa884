/** The host's side of `pi-codex/apply-patch-display`. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import {
	APPLY_PATCH_DISPLAY,
	type ApplyPatchDisplayData,
	type ApplyPatchDisplayService,
	isApplyPatchToolDetails,
} from "../../src/api/apply-patch-display.ts";
import { offerService } from "../../src/api/handshake.ts";
import { resultText } from "../../src/common/text.ts";
import { PATCH_TOOL, patchText } from "../../src/patch/tool.ts";

/** Returns a way to ask whether any extension draws patches. */
export function offerPatchDisplay(pi: ExtensionAPI): () => boolean {
	const displays = new Set<{ customType: string }>();
	const inputs = new Map<string, string>();

	pi.on("tool_execution_start", ({ toolName, toolCallId, args }) => {
		if (toolName === PATCH_TOOL && displays.size > 0) inputs.set(toolCallId, patchText(args) ?? "");
	});
	pi.on("tool_execution_end", ({ toolCallId, parentToolCallId, result, isError }) => {
		const input = inputs.get(toolCallId);
		if (input === undefined) return;
		inputs.delete(toolCallId);
		const content = resultText(result);
		const data: ApplyPatchDisplayData = {
			toolCallId,
			input,
			content,
			isError,
			source: parentToolCallId ? "nested" : "direct",
			...(isApplyPatchToolDetails(result.details) && { details: result.details }),
			...(isError && { error: content }),
		};
		for (const customType of new Set([...displays].map((display) => display.customType)))
			pi.appendEntry(customType, data);
	});

	offerService(pi, APPLY_PATCH_DISPLAY, {
		register(customType) {
			const display = { customType };
			displays.add(display);
			return () => void displays.delete(display);
		},
	} satisfies ApplyPatchDisplayService);
	return () => displays.size > 0;
}
