/** The two endpoints behind voice: the one that creates a call, and the one that transcribes. */
import { isIP } from "node:net";
import { CODEX_BASE_URL, type CodexLogin, LOGIN_REMEDY } from "../common/codex-login.ts";
import { errorMessage, UserError } from "../common/errors.ts";
import { VERSION } from "../common/version.ts";
import type { Endpoint } from "./hub.ts";

const CALL_MODEL = "gpt-live-1.1-codex";
const CALL_MS = 30_000;
const DICTATION_URL = "wss://api.openai.com/v1/realtime?intent=transcription";
const DICTATION_VARIABLE = "PI_CODEX_DICTATION_URL";

export interface SeedItem {
	role: "developer" | "user" | "assistant";
	text: string;
}

export interface CallRequest {
	sdp: string;
	instructions: string;
	voice: string;
	acknowledge: boolean;
	seed: SeedItem[];
}

export function isLoopback(url: string): boolean {
	const host = URL.parse(url)?.hostname ?? "";
	return host === "localhost" || host === "[::1]" || (isIP(host) === 4 && host.startsWith("127."));
}

function headersOf(login: CodexLogin, sessionId: string): Record<string, string> {
	return { "user-agent": `pi-codex/${VERSION}`, ...login.headers, "x-session-id": sessionId };
}

/** Resolves to the answer's SDP. */
export async function createCall(login: CodexLogin, sessionId: string, call: CallRequest, signal: AbortSignal) {
	const items = call.seed.map(({ role, text }) => ({
		type: "message",
		role,
		content: [{ type: role === "assistant" ? "output_text" : "input_text", text }],
	}));
	const session = {
		model: CALL_MODEL,
		instructions: call.instructions,
		audio: { output: { voice: call.voice } },
		delegation: { type: "client", ack_filler: call.acknowledge },
		...(items.length > 0 && { initial_items: items }),
	};
	const response = await fetch(`${login.baseUrl}/codex/realtime/calls?intent=quicksilver&architecture=avas`, {
		method: "POST",
		headers: { ...headersOf(login, sessionId), "openai-alpha": "quicksilver=v2", "content-type": "application/json" },
		body: JSON.stringify({ sdp: call.sdp, session }),
		signal: AbortSignal.any([signal, AbortSignal.timeout(CALL_MS)]),
	}).catch((error) => {
		throw new UserError(`${new URL(login.baseUrl).host} cannot be reached: ${errorMessage(error.cause ?? error)}`);
	});
	const body = await response.text();
	if (response.ok) return body;
	const cause = `The service refused the call (${response.status}): ${body.replace(/\s+/g, " ").slice(0, 300)}`;
	throw new UserError(cause, response.status === 401 ? LOGIN_REMEDY : undefined);
}

/** A login goes only to the service that issued it, or to this machine. */
export function dictationEndpoint(login: CodexLogin, sessionId: string): Endpoint {
	const local = process.env[DICTATION_VARIABLE];
	if (local && !isLoopback(local))
		throw new UserError(`${DICTATION_VARIABLE} is not a loopback URL.`, "Unset it, or use ws://127.0.0.1:<port>.");
	if (!local && login.baseUrl !== CODEX_BASE_URL)
		throw new UserError(
			`Dictation needs OpenAI's own service, but ${login.provider} points at ${login.baseUrl}.`,
			"Remove its baseUrl from Pi's models.json.",
		);
	return { url: local || DICTATION_URL, headers: headersOf(login, sessionId) };
}
