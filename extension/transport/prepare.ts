/** From Pi's request to the one on the wire: fast mode and verbosity, the features' edits, repair, layout and metadata. */
import type { SimpleStreamOptions } from "@earendil-works/pi-ai";
import { residencyHeader, USER_AGENT } from "../../src/common/codex-login.ts";
import type { Settings } from "../../src/config/schema.ts";
import type { Profile, Wire } from "../../src/profiles/profile.ts";
import { LITE_HEADER, TURN_METADATA, WINDOW_ID } from "../../src/transport/headers.ts";
import type { RefusalLadder } from "../../src/transport/ladder.ts";
import { applyLayout } from "../../src/transport/layout.ts";
import { repairInput } from "../../src/transport/repair.ts";
import { declaresTools, turnStrictModeOff } from "../../src/transport/strict.ts";
import type { Delivery, HeaderMap, RequestBody, WireRequest } from "../../src/transport/types.ts";
import { renderRequest } from "../pi-compat/borrowed-codec.ts";
import type { ProviderCall } from "../pi-compat/stream-entry.ts";
import { runPayloadHooks } from "../pi-compat/turn-requests.ts";
import type { OutgoingRequest, RequestKind, TransportHooks } from "./service.ts";

/** One request, with all that decides its form. */
export interface RequestPlan extends ProviderCall {
	kind: RequestKind;
	profile: Profile;
	wire: Wire;
	openai: Settings["openai"];
	hooks: TransportHooks[];
	/** Says which of our extras the request may still have. */
	ladder: RefusalLadder;
	turnId?: string;
	compactEndpoint?: boolean;
}

/** A timer cannot wait longer. */
const FOREVER_MS = 2 ** 31 - 1;

/** `request` is what the features' hooks saw, and `sent` is what goes on the wire. */
export async function prepare(plan: RequestPlan): Promise<{ request: OutgoingRequest; sent: WireRequest }> {
	const { kind, model, profile, options, ladder } = plan;
	const { url, headers: fromPi, body } = await renderRequest(plan);
	const headers: HeaderMap = { "user-agent": USER_AGENT, ...residencyHeader(options.apiKey ?? ""), ...fromPi };
	if (kind !== "other") addTierAndVerbosity(body, plan);
	if (plan.openai.harnessIdentifierHeader) headers.originator = "pi-codex";
	const request: OutgoingRequest = {
		kind,
		model,
		profile,
		accountId: headers["chatgpt-account-id"],
		body: await runPayloadHooks(body, plan),
		headers,
		metadata: {
			session_id: options.sessionId,
			thread_id: options.sessionId,
			turn_id: plan.turnId,
			request_kind: kind === "prewarm" || kind === "compaction" ? kind : "turn",
		},
		mayUse: (extra) => ladder.mayUse(extra),
	};
	for (const hooks of plan.hooks) await hooks.onRequest?.(request);

	const codexExtensions = plan.wire.codexExtensions && ladder.mayUse("metadata");
	const wire = { ...plan.wire, codexExtensions, lite: plan.wire.lite && codexExtensions && ladder.mayUse("lite") };
	const { [WINDOW_ID]: _window, ...plainHeaders } = headers;
	const sent: WireRequest = {
		url,
		headers: codexExtensions ? codexHeaders(request, wire, options.sessionId) : plainHeaders,
		body: ladder.withoutRefusedFields(applyLayout(mend(request.body, plan), wire)),
		compress: wire.endpoint === "codex",
		echoTurnState: codexExtensions,
	};
	return { request, sent: plan.compactEndpoint ? toCompactEndpoint(sent) : sent };
}

function mend(body: RequestBody, { model, profile, ladder }: RequestPlan): RequestBody {
	const repaired = { ...body, input: repairInput(body.input) };
	// OpenAI's own service is known to take `strict: false`, so only a proxy can make us give it up.
	const isOpenAI = profile.family === "codex" || profile.family === "openai";
	return declaresTools(body) && (isOpenAI || ladder.mayUse("strict"))
		? turnStrictModeOff(repaired, model.compat)
		: repaired;
}

function toCompactEndpoint({ url, headers, body }: WireRequest): WireRequest {
	const { model, input, instructions, tools, parallel_tool_calls, reasoning, text, service_tier } = body;
	return {
		url: url.replace(/\/responses(?=$|\?)/, "/responses/compact"),
		headers: { ...headers, accept: "application/json" },
		body: { model, input, instructions, tools, parallel_tool_calls, reasoning, text, service_tier },
		compress: false,
		echoTurnState: false,
		unary: true,
	};
}

function addTierAndVerbosity(body: RequestBody, { profile, openai, ladder }: RequestPlan): void {
	if (profile.fast?.wanted && ladder.mayUse("tier")) body.service_tier = profile.fast.serviceTier;
	if (profile.verbosity && ladder.mayUse("metadata")) body.text = { ...body.text, verbosity: openai.verbosity };
}

function codexHeaders({ body, headers, metadata }: OutgoingRequest, wire: Wire, thread: string | undefined): HeaderMap {
	const ascii = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
	return {
		"x-codex-beta-features": "remote_compaction_v2",
		"x-codex-routing-hint": `model=${body.model}${body.service_tier ? `;tier=${body.service_tier}` : ""}`,
		...(thread && { "thread-id": thread, [WINDOW_ID]: `${thread}:0` }),
		[TURN_METADATA]: JSON.stringify(metadata).replace(/[^ -~]/g, ascii),
		...(wire.lite && { [LITE_HEADER]: "true" }),
		...headers,
	};
}

/** The route says what is possible. Within that, Pi's transport, timeout and provider retry settings hold. */
export function chooseDelivery({ wire, openai, options, compactEndpoint, ladder }: RequestPlan): Delivery {
	const wanted: SimpleStreamOptions["transport"] =
		options.transport === "websocket" && openai.forceCachedWebSockets ? "auto" : options.transport;
	const choices = [
		wire.transport,
		wanted,
		ladder.hasGivenUp("socket") && "sse",
		ladder.hasGivenUp("delta") && "websocket",
	];
	const plainest = (["sse", "websocket"] as const).find((name) => choices.includes(name));
	return {
		transport: compactEndpoint ? "sse" : (plainest ?? "websocket-cached"),
		connectTimeoutMs: (options.websocketConnectTimeoutMs ?? 15_000) || FOREVER_MS,
		idleTimeoutMs: Math.min(FOREVER_MS, (options.timeoutMs ?? 300_000) || FOREVER_MS),
		maxRetries: options.maxRetries ?? 5,
		maxRetryDelayMs: (options.maxRetryDelayMs ?? 60_000) || FOREVER_MS,
		signal: options.signal,
		fetch: options.fetch,
	};
}
