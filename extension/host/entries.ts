import type { CustomEntry, SessionEntry } from "@earendil-works/pi-coding-agent";

/** The newest of the entries that `pi.appendEntry` wrote under this name. */
export function lastEntry(entries: SessionEntry[], customType: string): CustomEntry | undefined {
	return entries.findLast((entry): entry is CustomEntry => entry.type === "custom" && entry.customType === customType);
}
