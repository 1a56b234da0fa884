/** A jump in the session tree for which the user asked for a summary. */
import type { ExtensionContext, SessionBeforeTreeEvent } from "@earendil-works/pi-coding-agent";
import { summaryOf } from "../../src/context/checkpoint.ts";
import { identityOf } from "../../src/context/identity.ts";
import { messagesOf } from "../../src/context/log.ts";
import { HANDOFF_FIELD, snapshotOf } from "../../src/context/notes.ts";
import { activeStorage, type Env } from "./env.ts";
import { callRemote } from "./remote.ts";
import { summariseTranscript } from "./summarise.ts";

export async function beforeSummarisedJump(
	env: Env,
	{ preparation, signal }: SessionBeforeTreeEvent,
	ctx: ExtensionContext,
) {
	const entries = preparation.entriesToSummarize;
	// Pi summarises this same list, and would take a placeholder for a summary.
	for (const [index, entry] of [...entries.entries()].reverse())
		if (entry.type === "compaction" && !summaryOf(entry)) entries.splice(index, 1);

	const storage = activeStorage(env);
	if (!storage) return undefined;
	const { text, usage } = await summariseTranscript(
		env,
		ctx,
		{ messages: messagesOf(entries) },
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
