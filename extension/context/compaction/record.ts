/** The entry that follows a compaction. It shows the user the method, and tells the model what no summary may lose. */
import type { CustomEntryDraft, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { cutMiddle } from "../../../src/common/cut.ts";
import { methodName } from "../../../src/context/checkpoint.ts";
import { COMPACTION_RECORD_ENTRY, windowMarkedBy } from "../../../src/context/entries.ts";
import { storageOf, wantedMethod } from "../../../src/context/strategy.ts";
import { routeHasNativeCompaction } from "./native.ts";
import type { Compacted, CompactionServices } from "./services.ts";

/** `compacted` is undefined for a window that starts with no summary. */
export function compactionRecord(
	services: CompactionServices,
	ctx: ExtensionContext,
	compacted: Compacted | undefined,
	marker?: unknown,
): CustomEntryDraft {
	const { host, shells } = services;
	const live = shells.live().map(({ id, command }) => `- session_id ${id}: ${cutMiddle(command, 200)}`);
	const lines = [marker, live.length > 0 && "These commands are still running. Reach them with write_stdin:", ...live];
	let method = compacted && methodName(compacted);
	if (method && !routeHasNativeCompaction(services, ctx) && wantedMethod(host.profile(), host.settings()) !== "pi")
		method += " (this route has no native compaction)";
	if (method && ctx.mode !== "tui") host.tell(`Compacted with ${method}.`);
	const data = { protocol: 1, method, content: lines.filter(Boolean).join("\n") };
	return { type: "custom", customType: COMPACTION_RECORD_ENTRY, data };
}

/** For a compaction that opens no new window. Under a notes strategy it repeats the current window's marker. */
export function recordWithinWindow(services: CompactionServices, ctx: ExtensionContext, compacted: Compacted) {
	const { host } = services;
	const hasNotes = storageOf(host.profile(), host.settings());
	const marker = hasNotes && ctx.sessionManager.getBranch().findLast((entry) => windowMarkedBy(entry));
	return compactionRecord(services, ctx, compacted, marker?.type === "custom_message" && marker.content);
}
