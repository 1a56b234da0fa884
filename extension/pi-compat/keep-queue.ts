/**
 * Stops a run and leaves the user's queued messages queued. In the terminal, `ctx.abort()` moves them to the editor.
 *
 * Assumes: `abort` on Pi's own session leaves the queue to the next run.
 *
 * If that fails: without the session, the result is false and nothing is stopped. The caller then gives the messages back.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { agentSessionOf } from "./agent-session.ts";

export function stopRunKeepingQueue(ctx: ExtensionContext): boolean {
	const session = agentSessionOf(ctx);
	// It resolves once the run has settled, which a handler of that run must not wait for.
	session?.abort().catch(() => {});
	return session !== undefined;
}
