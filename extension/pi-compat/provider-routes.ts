/**
 * Makes Pi hand us the calls to a provider, and finds the session that each belongs to. Login, catalog and
 * `models.json` stay Pi's.
 *
 * Assumes: the model registry tells what extensions have registered for a provider, and hands our function back as we
 * gave it, with its properties. That is how we tell our own route from another extension's.
 *
 * If that fails: we take over no further provider, and make no request of our own, such as a prewarm or a native
 * compaction. Turns still work, and `routeProvider` returns false so that the user is told.
 */
import {
	type Api,
	type AssistantMessageEventStream,
	type Model,
	openAICodexResponsesApi,
	openAIResponsesApi,
	type SimpleStreamOptions,
	type TranscriptContext,
} from "@earendil-works/pi-ai/compat";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API, CODEX_PROVIDER } from "../../src/common/codex-login.ts";
import type { Wire } from "../../src/profiles/profile.ts";
import { type Codec, callCodec, type ProviderCall } from "./stream-entry.ts";

/** One session's answer to a provider call. Undefined leaves the call to Pi. */
export type CallHandler = (call: ProviderCall) => AssistantMessageEventStream | undefined;

/** Marks a stream function as ours, and holds the codec that it replaced. */
const NATIVE = Symbol.for("pi-codex.native-stream");
const HANDLERS = Symbol.for("pi-codex.stream-handlers");

/**
 * The live sessions of this process, by id. Sessions of an embedding host and subagents may share one provider
 * registry, in which the last registration wins, so whichever function is registered must find the right session.
 */
export function sessionHandlers(): Map<string, CallHandler> {
	if (!(HANDLERS in globalThis)) Reflect.set(globalThis, HANDLERS, new Map());
	return Reflect.get(globalThis, HANDLERS);
}

function overrideProvider(pi: ExtensionAPI, provider: string, api: string, codec: Codec): void {
	const streamSimple = (model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions = {}) => {
		const handlers = sessionHandlers();
		const handler = handlers.get(options.sessionId ?? "") ?? [...handlers.values()].at(-1);
		const call = { codec, model, context, options };
		return handler?.(call) ?? callCodec(call);
	};
	pi.registerProvider(provider, { api, streamSimple: Object.assign(streamSimple, { [NATIVE]: codec }) });
}

/** Routes `openai-codex` while Pi still loads, because a later registration makes Pi refresh its whole catalog. */
export function routeCodex(pi: ExtensionAPI): void {
	overrideProvider(pi, CODEX_PROVIDER, CODEX_API, openAICodexResponsesApi());
}

function tellsRegistrations({ modelRegistry }: ExtensionContext): boolean {
	const { getRegisteredProviderConfig, getRegisteredNativeProvider } = modelRegistry;
	return typeof getRegisteredProviderConfig === "function" && typeof getRegisteredNativeProvider === "function";
}

/** Pi's codec for a model's provider, or undefined when another extension streams it. */
export function nativeCodec(ctx: ExtensionContext, { provider, api }: Model<Api>): Codec | undefined {
	if (!tellsRegistrations(ctx)) return undefined;
	const { modelRegistry } = ctx;
	const config = modelRegistry.getRegisteredProviderConfig(provider);
	if (modelRegistry.getRegisteredNativeProvider(provider) || (config?.api ?? api) !== api) return undefined;
	return config?.streamSimple ? Reflect.get(config.streamSimple, NATIVE) : modelRegistry.getProvider(provider);
}

/**
 * Makes Pi hand us the calls to a model's provider, unless we or another extension already get them. False means that
 * this Pi is not as assumed.
 */
export function routeProvider(pi: ExtensionAPI, ctx: ExtensionContext, model: Model<Api>): boolean {
	if (!tellsRegistrations(ctx)) return false;
	if (ctx.modelRegistry.getRegisteredProviderConfig(model.provider)?.streamSimple) return true;
	const codec = nativeCodec(ctx, model);
	if (codec) overrideProvider(pi, model.provider, model.api, codec);
	return !codec || nativeCodec(ctx, model) === codec;
}

/** The codec for a profile's endpoint. That is the provider's own, unless the profile swaps `codex` and `openai`. */
export function codecFor({ codec, model }: ProviderCall, { endpoint }: Wire): Codec {
	if ((endpoint === "codex") === (model.api === CODEX_API)) return codec;
	return endpoint === "codex" ? openAICodexResponsesApi() : openAIResponsesApi();
}
