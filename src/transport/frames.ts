/** How a request differs on a socket, whose headers are sent only once. */
import { LITE_HEADER, TURN_METADATA, TURN_STATE, WINDOW_ID } from "./headers.ts";
import type { HeaderMap, RequestBody, WireRequest } from "./types.ts";

/** Headers that each frame repeats in `client_metadata`, and their names there. */
const REPEATED = Object.entries({
	[TURN_STATE]: TURN_STATE,
	[TURN_METADATA]: TURN_METADATA,
	[WINDOW_ID]: WINDOW_ID,
	[LITE_HEADER]: "ws_request_header_x_openai_internal_codex_responses_lite",
});
const HTTP_ONLY = new Set(["accept", "content-type", "content-length", LITE_HEADER, TURN_STATE]);

export function handshakeHeaders({ headers }: WireRequest): HeaderMap {
	const kept = Object.entries(headers).filter(([name]) => !HTTP_ONLY.has(name));
	return { ...Object.fromEntries(kept), "openai-beta": "responses_websockets=2026-02-06" };
}

export function toFrame(headers: HeaderMap, body: RequestBody): object {
	const metadata = { ...body.client_metadata };
	for (const [header, name] of REPEATED) if (headers[header]) metadata[name] = headers[header];
	return { type: "response.create", ...body, client_metadata: Object.keys(metadata).length ? metadata : undefined };
}

/**
 * Equal for requests to one server under one login. It names the ChatGPT account, whose token changes with each
 * refresh, or else holds the credential itself, so it must never be stored or shown.
 */
export function serverAndLogin({ url, headers }: WireRequest): string {
	return `${url.replace("/responses/compact", "/responses")} ${headers["chatgpt-account-id"] ?? headers.authorization}`;
}

/**
 * Requests may share a socket when this key is equal. Only headers that choose a login or a route count by value,
 * because others, such as a trace id, change with every request.
 */
export function socketKey(request: WireRequest): string {
	const parts = Object.entries(request.headers).map(([name, value]) =>
		/.-auth|key|organization|project|originator|agent|routing|residency/.test(name) ? `${name}=${value}` : name,
	);
	return [serverAndLogin(request), request.body.model, ...parts.sort()].join("\n");
}
