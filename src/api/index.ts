/**
 * The modules that other extensions import, as described in docs/extension-apis.md. This file is the package's root,
 * and each other file here is a subpath. None of them loads pi-codex: they send messages over Pi's event bus, which the
 * extension answers if it is there.
 *
 * - `code-mode.ts`: adds tools to cells. `code-mode-hooks.ts`, `code-mode-preflight.ts`: guard and observe their calls
 * - `apply-patch-display.ts`: draws patches. `developer-messages.ts`: speaks to the model with the developer role
 * - `context-sharing.ts`: shares notes with subagents. `realtime-voice.ts`: has a voice call say something
 * - `handshake.ts`: how both sides find each other in either load order. `internal/`: shared with the extension
 */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

export { createApplyPatchTool, registerApplyPatchResultEvent } from "../patch/standalone.ts";
export { type ApplyPatchToolDetails, isApplyPatchToolDetails } from "./apply-patch-display.ts";
export { sendCodexDeveloperMessage, trySendCodexDeveloperMessage } from "./developer-messages.ts";

const PI_TOOLS = ["read", "bash", "edit", "write"];
const ADAPTER_TOOLS = ["exec_command", "write_stdin", "apply_patch", "view_image", "exec", "wait", "notebook"];

/** The `.agents/skills` folders that exist: the user's, then those from `cwd` upwards. */
export function getCodexSkillPaths(cwd: string, home = homedir()): string[] {
	const ancestry = (dir: string): string[] => (dirname(dir) === dir ? [dir] : [dir, ...ancestry(dirname(dir))]);
	return [...new Set([home, ...ancestry(resolve(cwd))])]
		.map((dir) => join(dir, ".agents", "skills"))
		.filter(existsSync);
}

/** `tools` without the adapter's. */
export function stripAdapterTools(tools: string[], owned = ADAPTER_TOOLS): string[] {
	return tools.filter((name) => !owned.includes(name));
}

/** The adapter's tools in place of Pi's file and shell tools, followed by the other active ones. */
export function mergeAdapterTools(active: string[], adapter: string[], owned = adapter): string[] {
	return [...adapter, ...stripAdapterTools(active, [...PI_TOOLS, ...adapter, ...owned])];
}

/** The tools from before the adapter, and those that others have activated since. */
export function restoreTools(previous: string[], active: string[], owned = ADAPTER_TOOLS): string[] {
	return stripAdapterTools([...new Set([...previous, ...active])], owned);
}
