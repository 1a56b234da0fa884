/** What an extension's side and the host's side of the Code Mode tool API must agree on. */

import type { AgentToolResult } from "@earendil-works/pi-coding-agent";
import { resultText } from "../../common/text.ts";
import { CHANNEL_PREFIX } from "../handshake.ts";

export const TOOLS_CHANNEL = `${CHANNEL_PREFIX}.extension-code-mode-tools/v1`;
export const REFRESH_CHANNEL = `${CHANNEL_PREFIX}.extension-code-mode-tools-refresh/v1`;

export type ToolResult = AgentToolResult<unknown>;

/** The name under which `tools` holds a tool. */
export function cellName(name: string): string {
	return name.replace(/[^\w$]/g, "_").replace(/^(?=\d)/, "_");
}

/** What the model would have seen of a result: its text, or all of its content when that has images. */
export function visibleValue(result: ToolResult): unknown {
	return result.content.some(({ type }) => type === "image") ? { content: result.content } : resultText(result);
}
