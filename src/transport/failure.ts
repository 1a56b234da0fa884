/** Why a request failed, whether HTTP, a socket frame or the stream said so. */
import { CHALLENGE_CAUSE, CHALLENGE_REMEDY, errorInBody, isChallenge } from "../common/backend-fetch.ts";
import { errorCode, errorMessage } from "../common/errors.ts";
import { isRecord } from "../common/values.ts";
import type { HeaderMap, StreamEvent } from "./types.ts";

export type FailureKind =
	| "authentication"
	| "quota"
	| "rate-limit"
	| "overloaded"
	| "context-length"
	/** The request's content, or the account, is not allowed. */
	| "policy"
	/** Cloudflare wants a browser. */
	| "challenge"
	/** The server refused what we sent, for another reason. */
	| "request"
	| "server"
	/** The socket is too old, or has forgotten the response that we continued. */
	| "expired"
	/** In bytes, for the socket or for HTTP. */
	| "too-large"
	| "network"
	| "timeout";

interface Details {
	code?: string;
	status?: number;
	headers?: HeaderMap;
	/** The server's error object. */
	error?: Record<string, unknown>;
	retryAfterMs?: number;
}

export class Failure extends Error implements Details {
	readonly kind: FailureKind;
	declare readonly code?: string;
	declare readonly status?: number;
	declare readonly headers?: HeaderMap;
	declare readonly error?: Record<string, unknown>;
	declare readonly retryAfterMs?: number;

	constructor(kind: FailureKind, message: string, details: Details = {}) {
		super(message);
		this.kind = kind;
		Object.assign(this, details);
	}
}

const KINDS_BY_CODE: [RegExp, FailureKind][] = [
	[/previous_response_not_found|websocket_connection_limit_reached/, "expired"],
	[
		/usage_limit|usage_not_included|insufficient_quota|quota_exceeded|credit_balance_exhausted|spend_limit_exceeded|billing/,
		"quota",
	],
	[
		/invalid_prompt|policy|content_filter|moderation_blocked|inference_hook_denied|access_program_not_enabled|unsupported_country|data_residency_mismatch|account_deactivated/,
		"policy",
	],
	[/context_length_exceeded/, "context-length"],
	[/server_is_overloaded/, "overloaded"],
	[/rate_limit_exceeded|slow_down/, "rate-limit"],
	[/invalid_token|token_(expired|invalidated|revoked)|invalid_api_key|authentication_error/, "authentication"],
];

/** The kind of the first known error code in a text. */
export function kindNamedIn(text: string): FailureKind | undefined {
	return KINDS_BY_CODE.find(([pattern]) => pattern.test(text))?.[1];
}

function kindOf(codes: string, status: number | undefined): FailureKind {
	const known = kindNamedIn(codes);
	if (known) return known;
	// An error inside a stream has no status, so only its code can say that the request is at fault.
	if (status === undefined)
		return /invalid|unsupported|not_found|image(?!_generation)/.test(codes) ? "request" : "server";
	if (status === 401) return "authentication";
	if (status === 402) return "quota";
	if (status === 413) return "too-large";
	if (status === 429) return "rate-limit";
	return status >= 500 || status === 408 ? "server" : "request";
}

function requestedWait(headers: HeaderMap, message: string): number | undefined {
	const after = headers["retry-after"] ?? "";
	const [, amount, unit] = /try again in ([\d.]+) ?(ms|s)/i.exec(message) ?? [];
	const wait = [
		Number.parseFloat(headers["retry-after-ms"] ?? ""),
		/^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
		Number(amount) * (unit === "ms" ? 1 : 1000),
	].find(Number.isFinite);
	return wait && Math.max(0, wait);
}

function usageLimitMessage({ plan_type, resets_at }: Record<string, unknown>): string {
	const minutes = Math.max(1, Math.round((Number(resets_at) * 1000 - Date.now()) / 60_000));
	const parts = { d: Math.floor(minutes / 1440), h: Math.floor(minutes / 60) % 24, min: minutes % 60 };
	const wait = Object.entries(parts).flatMap(([unit, count]) => (count > 0 ? `${count} ${unit}` : []));
	const plan = typeof plan_type === "string" ? ` (${plan_type} plan)` : "";
	return `You have hit your ChatGPT usage limit${plan}.${wait.length > 0 ? ` It resets in ${wait.join(" ")}.` : ""}`;
}

function serverFailure(error: Record<string, unknown>, status?: number, headers: HeaderMap = {}): Failure {
	const codes = [error.code, error.type].filter((code) => typeof code === "string" && code !== "error") as string[];
	const said = typeof error.message === "string" && error.message ? error.message : "The request failed";
	const kind = kindOf(codes.join(), status);
	const facts = [codes[0], status && `HTTP ${status}`].filter(Boolean).join(", ");
	const message = codes.includes("usage_limit_reached") ? usageLimitMessage(error) : `${said}${facts && ` (${facts})`}`;
	const retryAfterMs = requestedWait({ ...headers, ...toHeaderMap(error.headers) }, said);
	const details = { code: codes[0], status, headers, error, retryAfterMs };
	return new Failure(kind, message, details);
}

export function httpFailure(status: number, headers: HeaderMap, text: string): Failure {
	if (isChallenge(headers, text))
		return new Failure("challenge", `${CHALLENGE_CAUSE} ${CHALLENGE_REMEDY}`, { status, headers });
	return serverFailure(errorInBody(text), status, headers);
}

/** The failure that an event reports, if it does. */
export function eventFailure(event: StreamEvent): Failure | undefined {
	if (event.type === "response.incomplete" && Object(event.response).incomplete_details?.reason === "interrupted")
		return new Failure("network", "Connection error: the server interrupted its response");
	if (event.type !== "error" && event.type !== "response.failed") return undefined;
	const { error } = isRecord(event.response) ? event.response : event;
	const status = event.status ?? event.status_code;
	return serverFailure(
		isRecord(error) ? error : event,
		typeof status === "number" ? status : undefined,
		toHeaderMap(event.headers),
	);
}

export function networkFailure(error: unknown): Failure {
	if (error instanceof Failure) return error;
	const cause = error instanceof Error && error.cause ? error.cause : error;
	const code = errorCode(cause);
	const details = { code: typeof code === "string" ? code : undefined };
	return new Failure("network", `Connection error: ${errorMessage(cause) || code}`, details);
}

export function timeoutFailure(what: string, ms: number): Failure {
	return new Failure("timeout", `Timed out after ${ms / 1000} s waiting for ${what}`);
}

export function toHeaderMap(headers: unknown): HeaderMap {
	const entries = Object.entries(isRecord(headers) ? headers : {});
	return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), String(value)]));
}
