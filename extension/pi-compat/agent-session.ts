/**
 * Finds Pi's own session object, for the few things that its extension API leaves out.
 *
 * Assumes: an extension's `ctx.getContextUsage()` calls the method of that name on Pi's exported `AgentSession`. One
 * call with the method swapped then reveals the session.
 *
 * If that fails, as in a host with a session class of its own: the result is undefined. Each caller in this folder says
 * what it does then.
 */
import { AgentSession, type ExtensionContext } from "@earendil-works/pi-coding-agent";

export function agentSessionOf(ctx: ExtensionContext): AgentSession | undefined {
	const { prototype } = AgentSession;
	const original = prototype.getContextUsage;
	let session: AgentSession | undefined;
	prototype.getContextUsage = function (this: AgentSession) {
		session = this;
		return undefined;
	};
	try {
		ctx.getContextUsage();
	} finally {
		prototype.getContextUsage = original;
	}
	return session;
}
