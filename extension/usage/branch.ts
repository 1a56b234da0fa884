import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";

/** An entry and those before it on its branch, newest first. Unlike `getBranch`, it costs only what is read. */
export function* ancestors(session: ExtensionContext["sessionManager"], id: string | null): Generator<SessionEntry> {
	for (let entry = id && session.getEntry(id); entry; entry = entry.parentId && session.getEntry(entry.parentId)) {
		yield entry;
	}
}
