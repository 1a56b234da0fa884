/**
 * The messages between the phone's page and its server, over one WebSocket. Binary messages are a call's audio frames.
 *
 * A phone's network stalls and resets, so nothing here relies on one connection:
 * - The page numbers its requests, and sends each again on every new connection until it is acknowledged. The server
 *   carries out each number once.
 * - The server sends state, not events, and sends all of it again on every new connection.
 * - The draft travels as updates that can be merged in any order and more than once (shared-draft.ts).
 */
export const PAIR_PATH = "/api/pair";
/** Its query parameter `page` is a random id that lasts for one page load, across its connections. */
export const SOCKET_PATH = "/api/socket";
/** The socket offers this subprotocol, then the secret as a second one: browsers can set no other header. */
export const SOCKET_PROTOCOL = "gippity.2";
export const MAX_DRAFT_LENGTH = 65_536;
export const DRAFT_TOO_LONG = "A message can have at most 65,536 characters.";

export const THEME_COLORS = ["accent", "text", "muted", "success", "warning", "error", "userMessageBg"] as const;

export type CallPhase = "off" | "connecting" | "live" | "reconnecting";

/** Pi's state, apart from the conversation. */
export interface View {
	project: string;
	theme: { appearance: string; colors: Record<string, string> };
	/** `waiting`: a run is open, but stands still. `run` changes whenever a run ends. */
	activity: { state: "idle" | "working" | "waiting"; text: string; run: number };
	/** `id` changes with each new call. */
	call: { id: number; phase: CallPhase; muted: boolean };
	/** Messages that were sent to Pi and that the agent has not read yet. */
	queued: string[];
	questions: PhoneQuestion[];
	backgroundCommands: { id: number; command: string }[];
	/** Something that went wrong in Pi, such as why a call ended. The page shows each `id` once. */
	notice?: { id: number; text: string };
}

export interface PhoneQuestion {
	id: string;
	title: string;
	body?: string;
	choices: readonly { id: string; label: string; messagePrompt?: string }[];
}

/** One row of the conversation. */
export type Item = { id: string } & (Said | ActivityRow | Note);

/** A message of the user or the agent, or a turn `spoken` in a call. */
export interface Said {
	kind: "said";
	from: "user" | "assistant";
	text: string;
	spoken?: boolean;
}

/** A command, an edited file or another tool call: a heading such as "Ran" "npm test" "exit 1", which opens. */
export interface ActivityRow {
	kind: "step";
	state: "running" | "done" | "failed";
	verb: string;
	subject: string;
	outcome?: string;
	/** What the opened step shows. */
	body?: { format: "text" | "diff"; text: string };
}

/** Something that happened to the session, such as a compaction or a failed request. */
export interface Note {
	kind: "note";
	text: string;
	isError?: boolean;
}

export interface Transcript {
	text: string;
	/** Why a part of the recording is missing from the text. */
	error?: string;
}

/**
 * The requests that the server passes on to Pi. One that arrives late must not act on a later run or call, so it names
 * the `run` or `callId` that the page was showing.
 */
export type PiRequest =
	| { type: "abort"; run: number }
	| { type: "answer"; questionId: string; choice: string; message?: string }
	| { type: "stop-command"; id: number }
	| { type: "talk" }
	| { type: "hang-up"; callId: number }
	| { type: "mute"; callId: number; muted: boolean };

export type PhoneRequest =
	| PiRequest
	/** Sends `text` to Pi. `deletion` is the update that takes exactly those characters out of the draft. */
	| { type: "send"; text: string; deletion: string }
	/** A piece of a dictation, as base64. The first piece starts the recording. */
	| { type: "speech"; audio: string }
	/** Transcribes this page's recording, or the failed one again, and puts the words into the draft at `anchor`. */
	| { type: "finish-dictation" | "retry-dictation"; anchor: string };

export type FromPhone =
	| { type: "request"; number: number; request: PhoneRequest }
	| { type: "draft"; update: string }
	/** Also says what has arrived: the acknowledgements of all requests before one, and the draft up to a version. */
	| { type: "ping"; firstUnacknowledged: number; draftVersion: number };

export type ToPhone =
	| { type: "pong" }
	/** The request with this number has been carried out, or has failed with `error`. */
	| { type: "ack"; number: number; error?: string }
	| { type: "view"; view: View }
	/** `order` has the id of every item. `changed` has those that this connection has not had in their present form. */
	| { type: "conversation"; order: string[]; changed: Item[] }
	| { type: "draft"; update: string; version: number }
	/** Whether the call's audio belongs to this page. */
	| { type: "has-call"; hasCall: boolean }
	/** Why the latest dictation is incomplete, for as long as it can be retried. */
	| { type: "dictation"; error?: string }
	/** Drops the call's unplayed audio. */
	| { type: "flush" }
	/** The server is stopping, and its link will never work again. */
	| { type: "closing"; reason: string };

/** Browsers have no `Buffer`. */
export function encodeBytes(bytes: Uint8Array): string {
	return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export function decodeBytes(base64: string): Uint8Array {
	return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}
