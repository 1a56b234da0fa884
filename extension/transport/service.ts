/** What other features may ask of the transport. It carries the requests of every model whose profile has a `wire`. */
import type { Api, AssistantMessage, Message, Model, ModelThinkingLevel, Tool } from "@earendil-works/pi-ai";
import type { Profile } from "../../src/profiles/profile.ts";
import type { Failure } from "../../src/transport/failure.ts";
import type { Extra } from "../../src/transport/ladder.ts";
import type { TierUsage } from "../../src/transport/pricing.ts";
import type { HeaderMap, Item, RequestBody, StreamEvent } from "../../src/transport/types.ts";

export interface Transport {
	/** Hooks run in the order in which they were added. */
	use(hooks: TransportHooks): void;
	/** False when the model has no `wire`, or another extension streams its provider. Then no hook runs for it. */
	carries(model: Model<Api>): boolean;
	/** This session's latest finished turn request as Pi gave it to us, followed by its reply. */
	lastTurn(): { model: Model<Api>; messages: Message[] } | undefined;
	/** Sends a request outside the agent loop, with hooks and retries. Rejects with a `Failure` or another error. */
	send(request: SideRequest): Promise<ResponseReport>;
	/** Records that the server refused native compaction for a model, and tells the user once. */
	pauseCompaction(model: Model<Api>): void;
	/** What a model has refused and now goes without, such as `compaction`. Each comes back after a while. */
	paused(model: Model<Api>): Extra[];
	/**
	 * Tells the prewarm what Pi does not show before a turn: the active tools that a feature hides from the model, and
	 * the feature's own definitions, whose grammars Pi leaves out of its list.
	 */
	foreseeTools(foresee: () => ToolForecast): void;
	/** The items that Pi would send for these messages, before any hook. Nothing is sent. */
	toItems(model: Model<Api>, messages: Message[]): Promise<Item[]>;
}

export interface ToolForecast {
	hidden: string[];
	definitions: Pick<Tool, "name" | "constrainedSampling">[];
}

/** `other` is Pi's own summaries, and calls by other features and extensions. */
export type RequestKind = "turn" | "compaction" | "keepalive" | "prewarm" | "other";

export interface OutgoingRequest {
	readonly kind: RequestKind;
	readonly model: Model<Api>;
	readonly profile: Profile;
	/** The ChatGPT account. An API key has none. */
	readonly accountId: string | undefined;
	/**
	 * The whole body after Pi's `before_provider_request` and before the Lite layout. Tools are in `tools`, or in
	 * `additional_tools` items, or both. Replace items and tools instead of changing them, as they may be shared.
	 */
	body: RequestBody;
	/** With names in lower case. A socket sends them once, except for `x-codex-window-id`. */
	readonly headers: HeaderMap;
	/** Becomes `x-codex-turn-metadata` where the route takes Codex metadata. */
	readonly metadata: Record<string, unknown>;
	/**
	 * Ask before adding a tool that Pi alone would not declare. It is false once a refusal has made the request, or the
	 * session for a while, go without such tools. It is missing where Pi's own transport sends the request.
	 */
	mayUse?(extra: "tools"): boolean;
}

export interface TransportHooks {
	/** Edits a request, the same way for the same history. If it throws, nothing is sent and the request fails. */
	onRequest?(request: OutgoingRequest): Promise<void> | void;
	/** Sees each event, with neighbouring deltas joined. Pi gets a returned event instead; never change the given one. */
	onEvent?(event: StreamEvent, request: OutgoingRequest): StreamEvent | undefined;
	/** The headers of an HTTP response, a handshake, an error frame or a metadata event. */
	onHeaders?(headers: HeaderMap, request: OutgoingRequest): void;
	/** A response has finished. Prewarms are left out. */
	onResponse?(response: ResponseReport, request: OutgoingRequest): void;
	/**
	 * Retries have ended, or the server has refused one form of the request. `true` runs `onRequest` again on a fresh
	 * body and sends that, at most twice a request. Otherwise a refused request goes again with one extra fewer.
	 */
	onFailure?(failure: Failure, request: OutgoingRequest): Promise<boolean | undefined> | boolean | undefined;
}

export interface ResponseReport {
	/**
	 * As Pi stores it, with `responseId`, and `responseModel` if another model answered. `stopReason` is `length` or
	 * `error` when the response is incomplete.
	 */
	message: AssistantMessage;
	/** The effort in force, after any configuration update. */
	effort: string | undefined;
	/** The tier that it is priced at. Undefined for the standard one. */
	tier: string | undefined;
	/** The message's usage, priced with the tier's multiplier. */
	usage: TierUsage;
	/** The raw output items. */
	output: Item[];
}

export interface SideRequest {
	/** A compaction shares the conversation's socket, continuation and turn state. The others get a socket of their own. */
	kind: "compaction" | "keepalive" | "other";
	/** By default the selected one. */
	model?: Model<Api>;
	/** System messages included, as `convertToLlm` gives them. */
	messages: Message[];
	/** By default the session's. */
	reasoning?: ModelThinkingLevel;
	/** Runs after every `onRequest`, for example to append a `compaction_trigger`. */
	edit?(request: OutgoingRequest): void;
	/** Posts the request to `/responses/compact` instead. `output` is then the whole new history. */
	compactEndpoint?: boolean;
	maxRetries?: number;
	signal?: AbortSignal;
}
