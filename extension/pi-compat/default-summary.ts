/**
 * Lets Pi, or another extension, write a compaction's summary from material that we have corrected, and checks Pi's
 * request. Returning a summary of our own instead would override every other compaction extension.
 *
 * Assumes: the `preparation` of `session_before_compact` is the very object that Pi summarises afterwards; Pi sends
 * that request through its agent's `streamFunction`; and it takes the answer from the stream's `result()`.
 *
 * If that fails: without a session, `delegate` returns false and we write the summary ourselves. If Pi did not read the
 * corrected preparation, its request is stopped with an error, the context stays, and `delegate` returns false from
 * then on.
 */
import type { AssistantMessage, AssistantMessageEventStream } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import { agentSessionOf } from "./agent-session.ts";

export type Preparation = SessionBeforeCompactEvent["preparation"];

/** May turn the summariser's reply into an error. */
type CheckReply = (reply: AssistantMessage) => AssistantMessage;

export function withCheckedResult(stream: AssistantMessageEventStream, checkReply: CheckReply) {
	const result = stream.result.bind(stream);
	stream.result = async () => checkReply(await result());
	return stream;
}

export function createDefaultSummary(pi: ExtensionAPI, checkReply: CheckReply) {
	let piIgnoresEdits = false;
	let restore: (() => void) | undefined;
	function stopChecking(): void {
		restore?.();
		restore = undefined;
	}
	pi.on("session_compact", stopChecking);
	pi.on("session_compact_failed", stopChecking);
	pi.on("session_shutdown", stopChecking);

	return {
		/** Writes `corrected` into Pi's `preparation`. False when the caller must write the summary itself. */
		delegate(ctx: ExtensionContext, preparation: Preparation, corrected: Preparation): boolean {
			stopChecking();
			const agent = agentSessionOf(ctx)?.agent;
			if (piIgnoresEdits || typeof agent?.streamFunction !== "function") return false;

			let { previousSummary } = Object.assign(preparation, corrected);
			let wasRead = false;
			Object.defineProperty(preparation, "previousSummary", {
				enumerable: true,
				configurable: true,
				get() {
					wasRead = true;
					return previousSummary;
				},
				set(text) {
					previousSummary = text;
				},
			});

			const { streamFunction } = agent;
			agent.streamFunction = async (...args) => {
				piIgnoresEdits = !wasRead;
				if (piIgnoresEdits) throw new Error("this Pi ignores pi-codex's corrections to a summary. Run /compact again.");
				return withCheckedResult(await streamFunction(...args), checkReply);
			};
			restore = () => {
				agent.streamFunction = streamFunction;
			};
			return true;
		},
	};
}
