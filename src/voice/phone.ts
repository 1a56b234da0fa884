/** What the phone page and its server tell each other over one socket. Binary messages are audio frames. */
export const PAIR_PATH = "/api/pair";
export const SOCKET_PATH = "/api/socket";
/** The socket offers this subprotocol, then the secret as a second one: browsers can set no other header. */
export const SOCKET_PROTOCOL = "gippity.1";
export const MAX_DRAFT_LENGTH = 65_536;

export const THEME_COLORS = ["accent", "text", "muted", "success", "warning", "error", "userMessageBg"] as const;

export type CallPhase = "off" | "connecting" | "live" | "reconnecting";

export interface View {
	project: string;
	theme: { appearance: string; colors: Record<string, string> };
	activity: { state: "idle" | "working" | "waiting"; detail: string };
	call: { phase: CallPhase; muted: boolean };
}

/** A line of the conversation: with Pi, or `spoken` with the voice. */
export interface Line {
	from: "user" | "assistant" | "error";
	text: string;
	spoken?: boolean;
}

export interface Transcript {
	text: string;
	/** Why a part of the recording is missing from the text. */
	error?: string;
}

/** What a phone asks of Pi. */
export type PhoneRequest =
	{ type: "talk" | "hang-up" | "abort" } | { type: "mute"; muted: boolean } | { type: "prompt"; text: string };

export type FromPhone = PhoneRequest | { type: "dictate" | "finish" | "retry" } | { type: "draft"; text: string };

export type ToPhone =
	/** `incomplete`: the latest dictation, if it can be retried. */
	| { type: "hello"; view: Partial<View>; lines: Line[]; draft: string; incomplete?: Transcript }
	| { type: "view"; view: Partial<View> }
	| { type: "line"; line: Line }
	| { type: "draft" | "sent" | "error"; text: string }
	| { type: "transcript"; transcript: Transcript }
	/** `flush`: drop unplayed audio. `released`: the call has ended or moved to another device. */
	| { type: "flush" | "released" };
