/** From Pi's request to the one on the wire: the user's controls, the features' edits, repair, layout and metadata. */
import type { SimpleStreamOptions } from "@earendil-works/pi-ai";
import type { Settings } from "../../src/config/schema.ts";
import type { Profile, Wire } from "../../src/profiles/profile.ts";
import { LITE_HEADER, TURN_METADATA, WINDOW_ID } from "../../src/transport/frames.ts";
import { applyLayout } from "../../src/transport/layout.ts";
import { repairInput } from "../../src/transport/repair.ts";
import { turnStrictModeOff } from "../../src/transport/strict.ts";
import type { Delivery, RequestBody, WireRequest } from "../../src/transport/types.ts";
import { render } from "./codec.ts";
import type { Call } from "./routes.ts";
import type { OutgoingRequest, RequestKind, TransportHooks } from "./service.ts";

/** One request, with all that decides its form. */
export interface Job extends Call {
	kind: RequestKind;
	profile: Profile;
	wire: Wire;
	openai: Settings["openai"];
	hooks: TransportHooks[];
	turnId?: string;
	compactEndpoint?: boolean;
}

/** A timer cannot wait longer. */
const FOREVER_MS = 2 ** 31 - 1;

export async function prepare(job: Job): Promise<{ request: OutgoingRequest; sent: WireRequest }> {
	const { kind, model, profile, wire, options } = job;
	const { url, headers, body } = await render(job);
	if (kind !== "other") applyControls(body, job);
	if (job.openai.harnessIdentifierHeader) headers.originator = "pi-codex";
	const request: OutgoingRequest = {
		kind,
		model,
		profile,
		accountId: headers["chatgpt-account-id"],
		body: ((await options.onPayload?.(body, model)) ?? body) as RequestBody,
		headers,
		metadata: {
			session_id: options.sessionId,
			thread_id: options.sessionId,
			turn_id: job.turnId,
			request_kind: kind === "prewarm" || kind === "compaction" ? kind : "turn",
		},
	};
	for (const hooks of job.hooks) await hooks.onRequest?.(request);

	const sent: WireRequest = {
		url,
		headers: wire.codexExtensions ? codexHeaders(request, job) : headers,
		body: applyLayout(
			turnStrictModeOff({ ...request.body, input: repairInput(request.body.input) }, model.compat),
			wire,
		),
		compress: wire.endpoint === "codex",
		echoTurnState: wire.codexExtensions,
	};
	return { request, sent: job.compactEndpoint ? toCompactEndpoint(sent) : sent };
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

function applyControls(body: RequestBody, { profile, openai }: Job): void {
	if (openai.fast && profile.fast) body.service_tier = profile.fast.serviceTier;
	if (profile.verbosity) body.text = { ...body.text, verbosity: openai.verbosity };
}

function codexHeaders({ body, headers, metadata }: OutgoingRequest, { wire, options }: Job): WireRequest["headers"] {
	const thread = options.sessionId;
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
export function chooseDelivery({ wire, openai, options, compactEndpoint }: Job): Delivery {
	const wanted: SimpleStreamOptions["transport"] =
		options.transport === "websocket" && openai.forceCachedWebSockets ? "auto" : options.transport;
	const plainest = (["sse", "websocket"] as const).find((name) => name === wire.transport || name === wanted);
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
