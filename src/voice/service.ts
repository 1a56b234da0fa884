/** The two endpoints behind voice: the one that creates a call, and the one that transcribes. */
import { isIP } from "node:net";
import { fetchBackend } from "../common/backend-fetch.ts";
import { CODEX_BASE_URL, type CodexLogin, LOGIN_REMEDY } from "../common/codex-login.ts";
import { UserError } from "../common/errors.ts";
import type { Endpoint } from "./helper.ts";

const CALL_MODEL = "gpt-live-1.1-codex";
const CREATE_CALL_TIMEOUT_MS = 30_000;
const DICTATION_URL = "wss://api.openai.com/v1/realtime?intent=transcription";
const DICTATION_VARIABLE = "PI_CODEX_DICTATION_URL";

/** A message that the voice model has in its context when the call starts. */
export interface InitialItem {
	role: "developer" | "user" | "assistant";
	text: string;
}

export interface CallRequest {
	sdp: string;
	instructions: string;
	voice: string;
	/** Whether the voice says a few filler words when it hands a task to Pi. */
	acknowledge: boolean;
	initialItems: InitialItem[];
}

export function isLoopback(url: string): boolean {
	const host = URL.parse(url)?.hostname ?? "";
	return host === "localhost" || host === "[::1]" || (isIP(host) === 4 && host.startsWith("127."));
}

/** Sends our WebRTC offer to the service, and resolves to the SDP of its answer. */
export async function createCall(login: CodexLogin, sessionId: string, call: CallRequest, signal: AbortSignal) {
	const items = call.initialItems.map(({ role, text }) => ({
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
	const answer = await fetchBackend(login, "codex/realtime/calls?intent=quicksilver&architecture=avas", {
		headers: { "x-session-id": sessionId, "openai-alpha": "quicksilver=v2" },
		body: { sdp: call.sdp, session },
		timeoutMs: CREATE_CALL_TIMEOUT_MS,
		signal,
	});
	if (answer.ok) return answer.text;
	const cause = `The service refused the call (${answer.status}): ${answer.reason || "it gave no reason."}`;
	throw new UserError(cause, answer.status === 401 ? LOGIN_REMEDY : undefined);
}

/** Where to send dictation. Throws unless that is the service which issued the login, or this machine. */
export function dictationEndpoint(login: CodexLogin, sessionId: string): Endpoint {
	const local = process.env[DICTATION_VARIABLE];
	if (local && !isLoopback(local))
		throw new UserError(`${DICTATION_VARIABLE} is not a loopback URL.`, "Unset it, or use ws://127.0.0.1:<port>.");
	if (!local && login.baseUrl !== CODEX_BASE_URL)
		throw new UserError(
			`Dictation needs OpenAI's own service, but ${login.provider} points at ${login.baseUrl}.`,
			"Remove its baseUrl from Pi's models.json.",
		);
	return { url: local || DICTATION_URL, headers: { ...login.headers, "x-session-id": sessionId } };
}
