/** Pi decodes every image of a tool result in a new worker thread. Images that we have fitted do not need that. */
import type { AgentToolResult, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { HIGH_DETAIL, type ImageLimits } from "../../src/image/fit.ts";

type Content = AgentToolResult<unknown>["content"];

/** Within what Pi would shrink an image to. */
export function modelLimits({ model }: ExtensionContext): ImageLimits {
	return { ...HIGH_DETAIL, ...model?.inputLimits?.images?.resize };
}

const imagesOf = (content: Content) => content.flatMap((part) => (part.type === "image" ? part.data : []));

/**
 * For a result whose images all meet `modelLimits`. Pi has no API for this, but it reads `result.content` once for the
 * `tool_result` hooks and, if none of them returns a change, again for its resizer. That second read finds nothing.
 * So every hook sees the images, in any load order, and whatever a hook changes is resized as usual.
 */
export function skipResize<Result extends AgentToolResult<unknown>>(
	pi: ExtensionAPI,
	ctx: ExtensionContext,
	id: string,
	result: Result,
): Result {
	const { content } = result;
	const fitted = imagesOf(content);
	// A virtual model's limits are those of whichever model it routes to.
	if (fitted.length === 0 || ctx.model?.api === "pi-virtual") return result;
	const nothing: Content = [];
	const restore = () => Object.defineProperty(result, "content", { value: content, writable: true });

	function readOnce(): Content {
		restore();
		// A hook may have edited the blocks in place.
		return imagesOf(content).every((data) => fitted.includes(data)) ? nothing : content;
	}

	const listeners = [
		pi.on("tool_result", ({ toolCallId }) => {
			if (toolCallId === id) Object.defineProperty(result, "content", { get: readOnce });
		}),
		pi.on("tool_execution_end", (event) => {
			if (event.toolCallId !== id) return;
			for (const stop of listeners) stop();
			// A Pi that reads in another order must not lose the content.
			restore();
			if (event.result.content === nothing) event.result.content = content;
		}),
	];
	return result;
}
