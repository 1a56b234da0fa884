/** What the `compaction.*` settings mean for one model, whose route may not offer all that they ask for. */
import type { Settings } from "../config/schema.ts";
import type { Profile } from "../profiles/profile.ts";

export type Storage = Settings["compaction"]["historyStorage"];
export type Method = Settings["compaction"]["method"];

/** Where notes and history live, or undefined when they are off or the route cannot have them. */
export function storageOf(profile: Profile, { compaction }: Settings): Storage | undefined {
	if (compaction.continuity === "compaction" || !profile.responses) return undefined;
	const reachable =
		compaction.historyStorage !== "remote" || (profile.family === "codex" && profile.wire?.codexExtensions);
	return reachable ? compaction.historyStorage : undefined;
}

/** New windows start with no summary, and only an overflow compacts. */
export function isNotesOnly(profile: Profile, settings: Settings): boolean {
	return settings.compaction.continuity === "notes" && storageOf(profile, settings) !== undefined;
}

/** The method that the user wants, which the route may not offer. */
export function wantedMethod(profile: Profile, { compaction }: Settings): Method {
	if (compaction.continuity === "notes") return "pi";
	return compaction.method === "pi" && profile.prefersNativeCompaction ? "v2" : compaction.method;
}
