/**
 * Holding a run open from an event handler, to wait for a usage limit to reset.
 *
 * Assumes: Pi awaits `agent_end` and `turn_start` handlers for as long as they take, and `ctx.signal` is the run's
 * abort signal during both. Pi documents that signal only for the events inside a turn.
 *
 * If that fails: a wait without the signal could not be stopped, so none begins, and the user is told.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";

/** Fires when the user stops the run. Throws a `UserError` when Pi gives no signal. */
export function heldRunSignal({ signal }: ExtensionContext): AbortSignal {
	if (signal) return signal;
	throw new UserError("This release of Pi cannot wait for a usage limit to reset.", "Send a prompt after the reset.");
}
