/** What `doctor --live` and the extension inside Pi agree on. */

/** Names the file for the report. The extension offers the check only in a Pi that was started with it. */
export const REPORT_VARIABLE = "PI_CODEX_LIVE_REPORT";
/** The slash command that runs the check, and a flag without which Pi would send that command to the model as a prompt. */
export const LIVE_CHECK = "codex-live-check";

export interface LiveCheck {
	id: string;
	/** `warn` means that pi-codex falls back to something plainer, and `fail` that a task would stop. */
	status: "ok" | "warn" | "fail";
	/** Our own words, and known error codes. It is safe to publish. */
	detail: string;
	/** What the server or the system said. It may name an account or a path, so `--json` leaves it out. */
	said?: string;
}

export interface LiveReport {
	/** `custom` for a model whose name may be private. */
	model?: string;
	route?: string;
	/** Requests that were answered, and their tokens. */
	requests: number;
	tokens: number;
	checks: LiveCheck[];
}
