/** What patches leave in a session. */
export const PATCH_ENTRY = "pi-codex-patch";
export const UNDO_MESSAGE = "pi-codex-undo";

export interface PatchEntry {
	protocol: 1;
	/** The patch's record in the journal. */
	id: string;
	/** The id of the first patch of the same run. */
	run: string;
}
