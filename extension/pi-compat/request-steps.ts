/**
 * The steps that Pi applies to a turn before it is sent, for the requests that we build from the stored session.
 *
 * Assumes: the session's agent has `transformContext`, which runs every extension's context hooks; `convertToLlm`,
 * which also honours Pi's `blockImages`; and `onPayload`, which runs the `before_provider_request` hooks.
 *
 * If that fails: the result is undefined, and the user is warned that other extensions' hooks do not apply to
 * compaction. They do not apply to Pi's own compaction either.
 */
import type { AgentSession, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { agentSessionOf } from "./agent-session.ts";

export type RequestSteps = Required<Pick<AgentSession["agent"], "transformContext" | "convertToLlm">> & {
	runPayloadHooks: AgentSession["agent"]["onPayload"];
};

export function requestStepsOf(ctx: ExtensionContext): RequestSteps | undefined {
	const { transformContext, convertToLlm, onPayload } = agentSessionOf(ctx)?.agent ?? {};
	return transformContext && convertToLlm ? { transformContext, convertToLlm, runPayloadHooks: onPayload } : undefined;
}
