/**
 * Moves the session's leaf in the middle of a run, for Tree storage. Pi's own navigation needs the run to end, and
 * makes extensions drop their live state.
 *
 * Assumes: `ctx.sessionManager`, typed as read-only, is Pi's full `SessionManager`, and Pi builds its next request from
 * wherever that manager's leaf is.
 *
 * If that fails: `writableSession` throws before anything is written, the window stays open, and the user is told to
 * choose Local storage. Whatever Pi builds, the projection leaves out the entries from before a window.
 */
import { type ExtensionContext, SessionManager } from "@earendil-works/pi-coding-agent";
import { UserError } from "../../src/common/errors.ts";

const WRITES = ["branchWithSummary", "appendCustomEntry", "appendModelChange", "appendThinkingLevelChange"] as const;

export type WritableSession = Pick<SessionManager, (typeof WRITES)[number]>;

export function writableSession({ sessionManager }: ExtensionContext): WritableSession {
	if (sessionManager instanceof SessionManager && WRITES.every((name) => typeof sessionManager[name] === "function"))
		return sessionManager;
	throw new UserError("This host's sessions cannot branch.", "Choose Local storage.");
}
