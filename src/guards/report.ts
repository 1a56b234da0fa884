/** What `doctor` learns from a running Pi. Its probe emits a function on this channel, which is called with the report. */
import type { Replacement } from "./replaced.ts";

export const GUARD_REPORT_CHANNEL = "pi-codex:guard-report";

export interface GuardReport {
	/** The other extensions that watch tool calls or their results. */
	watchers: string[];
	replacements: Replacement[];
	/** Why our calls cannot be shown to them on this Pi. */
	failure?: string;
}
