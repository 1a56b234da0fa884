/** The one way to call an endpoint beside the model route: usage, search, images, notes and voice. */
import type { ProviderLogin } from "./codex-login.ts";
import { errorMessage, UserError } from "./errors.ts";
import { isRecord } from "./values.ts";

export interface BackendRequest {
	/** Sent as JSON in a POST. Without it, the request is a GET. */
	body?: object;
	/** Added to those of the login. */
	headers?: Record<string, string>;
	/** For the whole exchange, with the reading of the answer. */
	timeoutMs: number;
	signal?: AbortSignal;
}

export interface BackendAnswer {
	ok: boolean;
	status: number;
	/** The address without its password or query, fit for a message. */
	where: string;
	text: string;
	/** Undefined when the text is not JSON. */
	json: unknown;
	/** What a failed answer says, on one short line and without HTML. It may be empty. */
	reason: string;
}

export const CHALLENGE_CAUSE = "Cloudflare stopped the request with a browser check.";
export const CHALLENGE_REMEDY = "Try another network, or turn off your VPN or proxy.";

const MAX_REASON_LENGTH = 300;

/**
 * Requests `path` under the login's base URL, and resolves to the answer whatever its status. Throws a `UserError`
 * when the server cannot be reached or Cloudflare steps in, and the signal's reason after an abort.
 */
export async function fetchBackend(
	login: Pick<ProviderLogin, "baseUrl" | "headers">,
	path: string,
	{ body, headers, timeoutMs, signal }: BackendRequest,
): Promise<BackendAnswer> {
	const url = new URL(`${login.baseUrl.replace(/\/+$/, "")}/${path}`);
	const where = url.origin + url.pathname;
	let response: Response;
	let text: string;
	try {
		response = await fetch(url, {
			method: body ? "POST" : "GET",
			headers: { ...login.headers, ...headers, ...(body && { "content-type": "application/json" }) },
			body: body && JSON.stringify(body),
			// The credentials are for this host alone.
			redirect: "manual",
			signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
		});
		text = await response.text();
	} catch (error) {
		signal?.throwIfAborted();
		const cause = errorMessage((error as Error).cause ?? error).replaceAll(url.href, where);
		throw new UserError(`${where} could not be reached: ${cause}`, "Check the connection and try again.");
	}
	const { ok, status } = response;
	if (!ok && isChallenge(Object.fromEntries(response.headers), text))
		throw new UserError(CHALLENGE_CAUSE, CHALLENGE_REMEDY);
	const reason = ok ? "" : shortLine(String(errorInBody(text).message ?? ""));
	return { ok, status, where, text, json: parseJson(text), reason };
}

/** Whether a failed answer is Cloudflare's page for browsers. A proxy may pass the page on without its header. */
export function isChallenge(headers: Record<string, string>, text: string): boolean {
	return headers["cf-mitigated"] === "challenge" || /<html.*(_cf_chl_opt|cf-browser-verification)/is.test(text);
}

/** The error object in a failed answer. A gateway's page or plain text becomes one with only a `message`. */
export function errorInBody(text: string): Record<string, unknown> {
	const body = Object(parseJson(text));
	const error: unknown = body.error ?? body.detail ?? body.message;
	if (isRecord(error)) return error;
	if (error) return { message: typeof error === "string" ? error : shortLine(JSON.stringify(error)) };
	const isPage = /^\s*<(!doctype|html|head|body|h1)/i.test(text);
	return { message: shortLine(isPage ? (/<(?:title|h1)[^>]*>([^<]*)/i.exec(text)?.[1] ?? "") : text) };
}

function shortLine(text: string): string {
	return text.replace(/\s+/g, " ").trim().slice(0, MAX_REASON_LENGTH);
}

function parseJson(text: string): unknown {
	try {
		return JSON.parse(text);
	} catch {
		return undefined;
	}
}
