/** Other extensions' context hooks, for stored messages that reach a model outside Pi's agent loop. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AgentMessage } from "../../src/context/entries.ts";
import { matcherOf } from "../../src/context/merge.ts";
import { agentSessionOf } from "./agent.ts";
import type { Env } from "./env.ts";

/** All that Pi does to a context before it sends it, except for our own projection. */
export async function throughHooks(env: Env, ctx: ExtensionContext, messages: AgentMessage[]): Promise<AgentMessage[]> {
	const agent = agentSessionOf(ctx)?.agent;
	if (!agent?.transformContext) {
		env.warnOnce("In this host, other extensions' context hooks do not apply to compaction or to what it keeps.");
		return messages;
	}
	env.hookRuns++;
	try {
		return await agent.transformContext(messages);
	} finally {
		env.hookRuns--;
	}
}

/** Each message as the hooks leave it, or undefined if they remove it. What they add is left out. */
export async function screenEach(env: Env, ctx: ExtensionContext, messages: AgentMessage[]) {
	if (messages.length === 0) return [];
	// Some hooks attach passing remarks to the last message.
	const last: AgentMessage = { role: "user", content: [{ type: "text", text: "Continue." }], timestamp: Date.now() };
	const take = matcherOf((await throughHooks(env, ctx, [...messages, last])).map((message) => [message, message]));
	return messages.map(take);
}

export async function screen(env: Env, ctx: ExtensionContext, messages: AgentMessage[]): Promise<AgentMessage[]> {
	return (await screenEach(env, ctx, messages)).filter((message) => message !== undefined);
}
