/**
 * Tells the agent loop's requests from other calls to a provider. Pi gives a provider no flag for that.
 *
 * Assumes that only the agent loop passes both the session's id and `onPayload`, which runs the extensions' hooks.
 *
 * If the loop stops doing so, its requests are treated like any other caller's. They still work, but lose fast mode,
 * verbosity and hosted tools, and `checkTurnsAreRecognised` warns after the first reply.
 */
import type { Api, Model, SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { RequestBody } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import type { ProviderCall } from "./stream-entry.ts";

export function callerOf(
	{ sessionId, disableContinuation, cacheRetention, maxTokens, onPayload }: SimpleStreamOptions,
	ownSessionId: string,
): "agent loop" | "other conversation" | "single request" {
	// Before Pi had `disableContinuation`, its cache warmer showed only by asking for one token.
	if (!sessionId || disableContinuation || cacheRetention === "none" || maxTokens === 1) return "single request";
	// Another extension may borrow the session's id to share its prompt cache.
	return sessionId === ownSessionId && onPayload !== undefined ? "agent loop" : "other conversation";
}

/** Shows a body to the caller's hook. For a turn, that is every extension's `before_provider_request`. */
export async function runPayloadHooks(body: RequestBody, { options, model }: ProviderCall): Promise<RequestBody> {
	return ((await options.onPayload?.(body, model)) ?? body) as RequestBody;
}

/** Lets a request of ours pass through the same hooks as an earlier turn. */
export function inheritPayloadHooks(options: SimpleStreamOptions, turn: SimpleStreamOptions | undefined): void {
	options.onPayload = turn?.onPayload;
}

export function checkTurnsAreRecognised(host: Host, carries: (model: Model<Api>) => boolean, sawTurn: () => boolean) {
	host.pi.on("message_end", ({ message }, { model }) => {
		const answered = message.role === "assistant" && message.responseId && !message.errorMessage;
		if (!answered || sawTurn() || message.provider !== model?.provider || !carries(model)) return;
		host.warnOnce("This Pi's turns could not be recognised, so they go without fast mode, verbosity and hosted tools.");
	});
}
