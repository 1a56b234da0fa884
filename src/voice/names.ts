/** Names that start-up and other features need, on their own so that they load nothing else. */
import type { Speaker } from "./call-events.ts";

/** The words after `/codex voice`. */
export const ACTIONS = ["realtime", "mute", "dictation", "retry", "stop", "server", "pair"] as const;
export type Action = (typeof ACTIONS)[number];

/** A session entry that shows what was said in a call. The model never sees it. */
export const SPOKEN_ENTRY = "pi-codex-voice-turn-v1";

export interface SpokenTurn {
	speaker: Speaker;
	text: string;
}

/** On Pi's event bus: why the run is doing nothing, such as a wait for a usage limit, or undefined when it goes on. */
export const RUN_ON_HOLD = "pi-codex:run-on-hold";
