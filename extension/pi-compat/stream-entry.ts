/**
 * Hands a provider call back to Pi's own code. Pi sends the calls of both `stream` and `streamSimple` to the one
 * function that an extension registers, and does not say which it was.
 *
 * Assumes that a caller of `stream` shows by an option that only `stream` takes.
 *
 * A call that shows none goes to `streamSimple`. It still works, and any other option that only `stream` takes is lost.
 */
import type {
	Api,
	AssistantMessageEventStream,
	Model,
	ProviderStreams,
	SimpleStreamOptions,
	TranscriptContext,
} from "@earendil-works/pi-ai";

/** Pi's own code for an API: it builds requests and parses responses. */
export type Codec = Pick<ProviderStreams, "stream" | "streamSimple">;

/** The arguments of one call to a provider's stream function. */
export interface ProviderCall {
	codec: Codec;
	model: Model<Api>;
	context: TranscriptContext;
	options: SimpleStreamOptions;
}

export const FULL_STREAM_OPTIONS = ["reasoningEffort", "reasoningSummary", "serviceTier", "textVerbosity"];

/** Lets Pi make the call itself. */
export function callCodec({ codec, model, context, options }: ProviderCall): AssistantMessageEventStream {
	const full = FULL_STREAM_OPTIONS.some((key) => key in options);
	return codec[full ? "stream" : "streamSimple"](model, context, options);
}
