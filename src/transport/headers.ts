/** The names of the Codex backend's own headers. */

/** A token that the server issues during a turn, and wants back with the turn's later requests. */
export const TURN_STATE = "x-codex-turn-state";
export const TURN_METADATA = "x-codex-turn-metadata";
/** Names the conversation and counts its compactions. */
export const WINDOW_ID = "x-codex-window-id";
/** Names the model that really answered. */
export const MODEL_HEADER = "openai-model";
export const LITE_HEADER = "x-openai-internal-codex-responses-lite";
