/** Puts the projection in front of every request, and steps in when a request is rejected or overflows. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { explainError } from "../../src/common/errors.ts";
import { isRecord } from "../../src/common/values.ts";
import { isOverflow, isRejection, shapesContext } from "../../src/context/entries.ts";
import { mendFreeformCalls } from "../../src/context/freeform.ts";
import { presentAll } from "../../src/context/present.ts";
import { unseal } from "../../src/context/seal.ts";
import { supports } from "../../src/profiles/resolve.ts";
import { WINDOW_ID } from "../../src/transport/frames.ts";
import { activeStorage, audienceOf, type Env } from "./env.ts";

export function registerRequests(env: Env): void {
	const { host, transport } = env;
	const { pi } = host;
	/** Whether the branch may need the whole projection. It spares every other session a walk per request. */
	let shaped = false;
	let sealed = false;

	function look(_event: unknown, ctx: ExtensionContext): void {
		shaped = ctx.sessionManager.getBranch().some(shapesContext);
	}
	pi.on("session_start", look);
	pi.on("session_tree", look);
	pi.on("session_compact", look);
	pi.on("agent_start", () => env.screened.clear());

	pi.on("context_with_system", async ({ messages }, ctx) => {
		if (env.hookRuns > 0) return undefined;
		shaped ||= activeStorage(env) !== undefined;
		if (!shaped && !messages.some((message) => message.role === "custom")) return undefined;
		const audience = audienceOf(env, ctx, messages);
		sealed ||= audience.developerRole === "carrier";
		if (!shaped) return { messages: presentAll(messages, audience) };
		try {
			return {
				messages: await (await import("./projection.ts")).requestMessages(env, ctx, messages, audience, ctx.signal),
			};
		} catch (error) {
			// Pi would send its own messages after a throw, with a placeholder where the conversation was.
			if (!ctx.signal?.aborted) host.tell(`Nothing was sent. ${explainError(error)}`, "error");
			ctx.abort();
			return { messages: messages.slice(0, 1).filter((message) => message.role === "system") };
		}
	});

	pi.on("context_with_system", ({ messages }, ctx) => {
		const mended = supports(ctx.model, "supportsOpenAIGrammarTools") && mendFreeformCalls(messages);
		return mended ? { messages: mended } : undefined;
	});

	pi.on("before_provider_request", ({ payload }) => {
		if ((shaped || sealed) && isRecord(payload) && Array.isArray(payload.input))
			Object.assign(payload, unseal({ ...payload, input: payload.input }, env.checkpoints));
	});
	transport.use({
		onRequest({ kind, profile, headers, metadata }) {
			if (!shaped || kind === "other" || !profile.wire?.codexExtensions) return;
			const compactions = host
				.context()
				?.sessionManager.getBranch()
				.filter((entry) => entry.type === "compaction");
			headers[WINDOW_ID] = `${metadata.thread_id}:${compactions?.length ?? 0}`;
		},
	});

	// A standing handler of this kind would make Pi rebuild its context after every run.
	let stopWaiting: (() => void) | undefined;
	pi.on("message_end", ({ message }) => {
		const rejected = isRejection(message) && (shaped || host.profile().responses);
		if (!rejected && !(isOverflow(message) && host.profile().adapter === "full")) return;
		shaped = true;
		stopWaiting?.();
		stopWaiting = pi.on("agent_before_settle", async (event, ctx) => {
			stopWaiting?.();
			if (rejected) return (await import("./projection.ts")).retryWithoutRejected(env, event, ctx);
			return (await import("./overflow.ts")).compactEverything(env, event, ctx);
		});
	});
	pi.on("session_compact_failed", ({ reason, aborted }) => {
		if (reason === "overflow" && aborted) stopWaiting?.();
	});
}
