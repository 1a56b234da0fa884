/** Guards and observers for the tool calls that cells make. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { connectService, handshakeFor } from "./handshake.ts";

export const HOOKS_HANDSHAKE = handshakeFor("code-mode-preflight");

export interface CodeModeToolPreflightCall {
	/** The name under `tools`. */
	toolName: string;
	/** As the cell gave it, before any preparation. */
	input: unknown;
	toolCallId: string;
	cwd: string;
	extensionContext: ExtensionContext;
	signal: AbortSignal;
}

export type CodeModeToolPreflightResult = { block: true; reason: string } | { block?: false };

/** `result` is Pi's whole tool result, with details and images, or the returned value where there is none. */
export type CodeModeToolCompletionCall = CodeModeToolPreflightCall &
	(
		| { status: "success"; result: unknown }
		| { status: "error"; result: unknown; error: string; phase: "preflight" | "execution" }
	);

// biome-ignore lint/suspicious/noConfusingVoidType: a guard that allows a call simply returns
type Verdict = CodeModeToolPreflightResult | undefined | void;
export type CodeModeToolPreflight = (call: CodeModeToolPreflightCall) => Verdict | Promise<Verdict>;
export type CodeModeToolCompletion = (call: CodeModeToolCompletionCall) => void | Promise<void>;

export interface CodeModeHookRegistration {
	readonly available: boolean;
	dispose(): void;
}

/** What the host announces. An older host has no `registerCompletion`. */
export interface CodeModeHookService {
	register(guard: CodeModeToolPreflight): () => void;
	registerCompletion?(observer: CodeModeToolCompletion): () => void;
}

type Bus = Pick<ExtensionAPI, "events" | "on">;

/** Runs before each nested call. Returning `{ block: true, reason }`, or throwing, rejects the call. */
export function registerCodeModeToolPreflight(pi: Bus, guard: CodeModeToolPreflight): CodeModeHookRegistration {
	return connectService<CodeModeHookService>(pi, HOOKS_HANDSHAKE, (service) => service.register(guard));
}

/** Runs once when a nested call has settled, and is awaited. It cannot change the outcome. */
export function registerCodeModeToolCompletion(pi: Bus, observer: CodeModeToolCompletion): CodeModeHookRegistration {
	const connection = connectService<CodeModeHookService>(pi, HOOKS_HANDSHAKE, (service) =>
		service.registerCompletion?.(observer),
	);
	return {
		get available() {
			return connection.service?.registerCompletion !== undefined;
		},
		dispose: connection.dispose,
	};
}
