/** What the agent loop would give a provider, for requests that it does not start. */

import { type Api, type Message, type Model, normalizeContext, type SimpleStreamOptions } from "@earendil-works/pi-ai";
import { UserError } from "../../src/common/errors.ts";
import type { Host } from "../host/host.ts";
import { liveContext } from "../host/live.ts";
import { providerAuth } from "../host/login.ts";
import { nativeCodec } from "../pi-compat/provider-routes.ts";
import type { ProviderCall } from "../pi-compat/stream-entry.ts";

const toMs = (setting: number | "disabled" | undefined) => (setting === "disabled" ? 0 : setting);

/** Builds a call with fresh credentials. `earlier` is a turn's options, for the headers that other extensions added. */
export async function callLikeAgentLoop(
	host: Host,
	model: Model<Api>,
	messages: Message[],
	earlier: SimpleStreamOptions | undefined,
): Promise<ProviderCall> {
	const ctx = liveContext(host);
	const codec = nativeCodec(ctx, model);
	if (!codec) throw new UserError(`Another extension handles the requests of ${model.provider}.`);
	const { transport, retry, httpIdleTimeoutMs, websocketConnectTimeoutMs } = host.pi.getSettings();
	const reasoning = host.pi.getThinkingLevel();
	const sessionId = ctx.sessionManager.getSessionId();
	const auth = await providerAuth(ctx, model);
	return {
		codec,
		model: { ...model, baseUrl: auth.baseUrl },
		context: normalizeContext({ messages }),
		options: {
			...retry?.provider,
			timeoutMs: retry?.provider?.timeoutMs ?? toMs(httpIdleTimeoutMs),
			websocketConnectTimeoutMs: toMs(websocketConnectTimeoutMs),
			transport,
			sessionId,
			reasoning: reasoning === "off" ? undefined : reasoning,
			apiKey: auth.apiKey,
			env: auth.env,
			headers: { ...earlier?.headers, ...auth.headers },
			identity: earlier?.identity,
		},
	};
}
