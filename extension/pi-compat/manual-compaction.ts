/**
 * Gets in front of `/compact`, which under a notes strategy opens a new window. Pi's own hook comes too late for that.
 * Pi refuses a small session before the hook runs. And no run can start during the hook, so the only way to let the
 * agent save its notes first would be to cancel, which Pi shows as an error.
 *
 * Assumes: every manual compaction is a call of the session's `compact`; it reads `keepRecentTokens` from the settings
 * manager; and the session's `sendCustomMessage` with `triggerTurn` resolves when the run that it starts is over.
 *
 * If that fails: `/compact` still opens a window when the notes are fresh and the session is large enough for Pi.
 * Otherwise it is refused with the reason, and the context stays as it is.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { CustomMessageDraft } from "../../src/context/developer.ts";
import { agentSessionOf } from "./agent-session.ts";

/** Runs before the compaction. `runAgent` starts a run with this message, and resolves when it is over. */
export type BeforeManualCompaction = (
	instructions: string | undefined,
	runAgent: (message: CustomMessageDraft) => Promise<void>,
) => Promise<void>;

/** Returns the function that gives `/compact` back to Pi. */
export function interceptManualCompaction(ctx: ExtensionContext, before: BeforeManualCompaction): () => void {
	const session = agentSessionOf(ctx);
	if (!session) return () => {};
	const { compact, settingsManager } = session;
	const keep = (keepRecentTokens: number) => settingsManager.applyOverrides({ compaction: { keepRecentTokens } });

	session.compact = async (instructions) => {
		await session.abort();
		await before(instructions, (message) => session.sendCustomMessage(message, { triggerTurn: true }));
		const { keepRecentTokens } = settingsManager.getCompactionSettings();
		keep(1);
		try {
			return await compact.call(session, instructions);
		} finally {
			keep(keepRecentTokens);
		}
	};
	return () => {
		session.compact = compact;
	};
}
