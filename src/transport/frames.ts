/** How a request differs on a socket, whose headers are sent only once. */
import type { HeaderMap, RequestBody, WireRequest } from "./types.ts";

export const TURN_STATE = "x-codex-turn-state";
export const TURN_METADATA = "x-codex-turn-metadata";
export const WINDOW_ID = "x-codex-window-id";
export const LITE_HEADER = "x-openai-internal-codex-responses-lite";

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

/** Who is asking where. A ChatGPT token is renewed within one account, so there the account stands for it. */
export function accountKey({ url, headers }: WireRequest): string {
	return `${url.replace("/responses/compact", "/responses")} ${headers["chatgpt-account-id"] ?? headers.authorization}`;
}

/** Requests share a socket when this is equal. Other headers count by name only, as a trace id changes every time. */
export function socketKey(request: WireRequest): string {
	const parts = Object.entries(request.headers).map(([name, value]) =>
		/.-auth|key|organization|project|originator|agent|routing/.test(name) ? `${name}=${value}` : name,
	);
	return [accountKey(request), ...parts.sort()].join("\n");
}
