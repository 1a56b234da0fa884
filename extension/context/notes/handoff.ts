/** When the user asks for a summary of a jump in the session tree, also saves it as a note at the destination. */
import type { ExtensionContext, SessionBeforeTreeEvent } from "@earendil-works/pi-coding-agent";
import { summaryOf } from "../../../src/context/checkpoint.ts";
import { messagesOf } from "../../../src/context/log.ts";
import { HANDOFF_FIELD, snapshotOf } from "../../../src/context/notes/files.ts";
import { identityOf } from "../../../src/context/notes/identity.ts";
import type { Host } from "../../host/host.ts";
import { leaveOutOfJumpSummary } from "../../pi-compat/jump-summary.ts";
import type { ContextHooks } from "../hooks.ts";
import { summariseTranscript } from "../summarise.ts";
import { callRemote } from "./remote-service.ts";
import { activeStorage } from "./services.ts";

export async function beforeSummarisedJump(
	host: Host,
	hooks: ContextHooks,
	event: SessionBeforeTreeEvent,
	ctx: ExtensionContext,
) {
	const { preparation, signal } = event;
	// Pi would take a checkpoint's placeholder for a summary.
	leaveOutOfJumpSummary(
		host.pi,
		event,
		(entry) => entry.type === "compaction" && !summaryOf(entry),
		() => host.warnOnce("On this Pi, a branch's summary may mention a compaction's placeholder text."),
	);

	const storage = activeStorage(host);
	if (!storage) return undefined;
	const { text, usage } = await summariseTranscript(
		hooks,
		ctx,
		{ messages: messagesOf(preparation.entriesToSummarize) },
		signal,
		preparation.customInstructions,
	);
	if (!text) return undefined;
	const path = `${identityOf(ctx).agentName}/notes/handoff/${crypto.randomUUID().slice(0, 8)}.md`;
	if (storage === "remote") await callRemote(ctx, "notes", { action: "write_file", path, text }, { signal });
	const now = Date.now();
	const note = { path, text, createdAt: now, updatedAt: now };
	const details = storage === "remote" ? {} : { [HANDOFF_FIELD]: snapshotOf([note]) };
	return { summary: { summary: `${text}\n\nThis is also saved as the note ${path}.`, details, usage } };
}
