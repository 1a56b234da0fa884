/** The entry that follows a compaction: it shows the method, and tells the model what no summary may lose. */
import type { CustomEntryDraft, CustomMessageEntryDraft, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { methodName } from "../../src/context/checkpoint.ts";
import type { CustomMessageDraft } from "../../src/context/developer.ts";
import { BRIEFING_ENTRY, markedWindow } from "../../src/context/entries.ts";
import { wantedMethod } from "../../src/context/strategy.ts";
import { clipMiddle } from "../../src/context/text.ts";
import type { Compacted } from "./compaction.ts";
import { activeStorage, type Env, hasNativeCompaction, WINDOW_OPENING } from "./env.ts";

/** `compacted` is absent for a window that starts with no summary. */
export function briefing(env: Env, ctx: ExtensionContext, compacted?: Compacted, marker?: unknown): CustomEntryDraft {
	const { host, shells } = env;
	const live = shells.live().map(({ id, command }) => `- session_id ${id}: ${clipMiddle(command, 200)}`);
	const lines = [marker, live.length > 0 && "These commands are still running. Reach them with write_stdin:", ...live];
	let method = compacted && methodName(compacted);
	if (method && !hasNativeCompaction(env, ctx) && wantedMethod(host.profile(), host.settings()) !== "pi")
		method += " (this route has no native compaction)";
	if (method && ctx.mode !== "tui") host.tell(`Compacted with ${method}.`);
	const data = { protocol: 1, method, content: lines.filter(Boolean).join("\n") };
	return { type: "custom", customType: BRIEFING_ENTRY, data };
}

/** For a compaction within the current window, whose marker it repeats. */
export function briefingWithin(env: Env, ctx: ExtensionContext, compacted: Compacted): CustomEntryDraft {
	const marker = activeStorage(env) && ctx.sessionManager.getBranch().findLast((entry) => markedWindow(entry));
	return briefing(env, ctx, compacted, marker?.type === "custom_message" && marker.content);
}

export function afterCompact(env: Env, ctx: ExtensionContext): void {
	// The event's own entry is found by its summary, so among checkpoints it is always the first one.
	const compaction = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "compaction");
	if (!compaction || env.host.profile().adapter !== "full") return;
	const { customType, data } = briefingWithin(env, ctx, compaction);
	env.host.pi.appendEntry(customType, data);
}

/** What other features must tell the model again when its context is replaced in mid-run, where Pi sends no event. */
export async function openingMessages({ host }: Env): Promise<CustomMessageEntryDraft[]> {
	const added: Promise<CustomMessageDraft[]>[] = [];
	host.pi.events.emit(WINDOW_OPENING, { add: (messages: Promise<CustomMessageDraft[]>) => added.push(messages) });
	return (await Promise.all(added)).flat().map((message) => ({ type: "custom_message", ...message }));
}
