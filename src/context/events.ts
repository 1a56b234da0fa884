/** The events of context management on Pi's event bus, for our other features and for other extensions. */
import type { CustomMessageDraft } from "./developer.ts";

/** Follows every compaction and every new window. */
export const CONTEXT_REPLACED = "pi-codex:context-replaced";

/** Comes before the context is replaced in the middle of a run, for which Pi sends no event. */
export const WINDOW_OPENING = "pi-codex:window-opening";

export interface WindowOpening {
	/** Adds messages that the first request in the new context must carry. Call it before any `await`. */
	add(messages: Promise<CustomMessageDraft[]>): void;
}
