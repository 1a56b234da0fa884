/** Keeps the values of `store` in the session, so that they follow its branch and survive a resume. */

import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { STORE_ENTRY, type StoreEntry } from "../../src/code-mode/entries.ts";
import type { StoreChange } from "../../src/code-mode/protocol.ts";
import { Store } from "../../src/code-mode/store.ts";
import { lastEntry } from "../host/entries.ts";
import type { Host } from "../host/host.ts";

export function sessionStore(host: Host) {
	const { pi } = host;
	const store = new Store();
	/** The store's version at its latest entry. Unset until the branch has been read. */
	let saved: { version: number; entryId: string | undefined } | undefined;

	function save(): void {
		const changes = saved ? store.since(saved.version) : [];
		if (changes.length === 0) return;
		pi.appendEntry<StoreEntry>(STORE_ENTRY, { protocol: 1, changes, previous: saved?.entryId });
		saved = { version: store.version, entryId: host.context()?.sessionManager.getLeafId() ?? undefined };
	}

	function load({ sessionManager }: ExtensionContext): void {
		if (saved) return;
		const latest = lastEntry(sessionManager.getBranch(), STORE_ENTRY);
		const history: StoreChange[][] = [];
		for (let entry: SessionEntry | undefined = latest; entry?.type === "custom"; ) {
			const { changes, previous } = entry.data as StoreEntry;
			history.push(changes);
			entry = previous ? sessionManager.getEntry(previous) : undefined;
		}
		store.replace(history.reverse().flat());
		saved = { version: store.version, entryId: latest?.id };
	}

	pi.on("tool_execution_end", ({ parentToolCallId }) => void (parentToolCallId || save()));
	pi.on("session_tree", () => {
		saved = undefined;
	});
	return { store, save, load };
}
