/** The custom entry by which a session refers to each of its patches. */
export const PATCH_ENTRY = "pi-codex-patch";

export interface PatchEntry {
	protocol: 1;
	/** The patch's record in the journal. */
	id: string;
	/** The same for all patches of one run. */
	run: string;
}
