/** Pi's own session object, for the few things that its extension API leaves out. */
import { AgentSession, type ExtensionContext } from "@earendil-works/pi-coding-agent";

/**
 * A context forwards `getContextUsage` to its session, so one call with that method swapped reveals the session.
 * Undefined in a host that runs sessions of another class.
 */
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

/** Pi refuses `/compact` below its `keepRecentTokens` before any hook runs. Returns what restores that rule. */
export function allowSmallCompactions(ctx: ExtensionContext): () => void {
	const session = agentSessionOf(ctx);
	if (!session) return () => {};
	const settings = session.settingsManager;
	const keep = (keepRecentTokens: number) => settings.applyOverrides({ compaction: { keepRecentTokens } });
	return session.subscribe((event) => {
		if (event.type !== "compaction_start" || event.reason !== "manual") return;
		// Pi reads the setting straight after this event, with no wait in between.
		const { keepRecentTokens } = settings.getCompactionSettings();
		keep(1);
		queueMicrotask(() => keep(keepRecentTokens));
	});
}
