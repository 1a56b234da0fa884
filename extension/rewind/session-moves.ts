/** Notices a move in `/tree`, or a fork, after which the files may not be the ones that the model remembers. */
import type { CustomEntry, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { PATCH_ENTRY } from "../../src/patch/entry.ts";
import { REWIND_ENTRY } from "../../src/rewind/entries.ts";
import type { Host } from "../host/host.ts";
import { createHandover } from "../pi-compat/session-handover.ts";
import type { Rewind } from "./service.ts";

/**
 * A fork starts the extension anew, in a session without the later entries. The changes that they record are still on
 * the disk, so the entries are copied over.
 */
const entriesLeftBehind = createHandover<CustomEntry[]>();

/** The session's entries that refer to a record of changes, at or after the index `position`. */
export function changeEntriesFrom(position: number, { sessionManager }: ExtensionContext): CustomEntry[] {
	const later = sessionManager.getEntries().slice(position);
	return later.flatMap((entry) =>
		entry.type === "custom" && [PATCH_ENTRY, REWIND_ENTRY].includes(entry.customType) ? entry : [],
	);
}

function positionAfter(entryId: string | undefined, { sessionManager }: ExtensionContext): number {
	return sessionManager.getEntries().findIndex(({ id }) => id === entryId) + 1 || Infinity;
}

export function watchSessionMoves(host: Host, rewind: () => Promise<Rewind>, warn: (error: unknown) => void): void {
	const { pi } = host;
	/** The entry that the user picked. The offer waits until the move is done, as an extension may still cancel it. */
	let target: string | undefined;

	async function offerToReverseFrom(position: number, ctx: ExtensionContext): Promise<void> {
		if (!host.settings().rewind.enabled || changeEntriesFrom(position, ctx).length === 0) return;
		await (await import("./restore.ts")).offerRestore(await rewind(), position, ctx);
	}

	pi.on("session_before_tree", ({ preparation }) => {
		target = preparation.targetId;
	});
	pi.on("session_tree", (_event, ctx) => offerToReverseFrom(positionAfter(target, ctx), ctx).catch(warn));

	pi.on("session_before_fork", ({ entryId }) => {
		target = entryId;
	});
	pi.on("session_shutdown", ({ reason }, ctx) => {
		if (reason === "fork") entriesLeftBehind.leave(changeEntriesFrom(positionAfter(target, ctx), ctx));
	});
	pi.on("session_start", ({ reason }, ctx) => {
		if (reason !== "fork") return undefined;
		const position = ctx.sessionManager.getEntries().length;
		const entries = entriesLeftBehind.take();
		if (!entries) host.warnOnce("With this release of Pi, a fork cannot put files back. They stay as they are now.");
		for (const { customType, data } of entries ?? []) pi.appendEntry(customType, data);
		return offerToReverseFrom(position, ctx).catch(warn);
	});
}
