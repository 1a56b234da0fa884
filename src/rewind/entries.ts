/** The custom entries that rewind leaves in a session. They hold ids and names, never the content of a file. */
import { listFew } from "../common/text.ts";

export const REWIND_ENTRY = "pi-codex-rewind";

export type RewindEvent =
	/**
	 * `calls` is what tool calls changed. `between` is what changed while no call ran, by the user or in the
	 * background.
	 */
	| { kind: "calls" | "between"; id: string; run: string }
	/** For these paths, a `calls` record already includes what the named patches did during those calls. */
	| { kind: "superseded"; patches: string[]; paths: string[] }
	/**
	 * This run may have removed or overwritten content that no record holds, such as an ignored or large file's or a
	 * stash's. That content may now be among the recorded files, and nowhere else.
	 */
	| { kind: "unrecorded-loss"; run: string }
	/** Something that undoing the run will not take back, as a sentence for the user. */
	| { kind: "note"; text: string; run: string }
	| { kind: "undo" | "redo"; id: string };

export type RewindEntry = { protocol: 1 } & RewindEvent;

/** `a, b and 3 more files`. */
export function listNames(names: string[], max = 10): string {
	return listFew(names, max, "file");
}
