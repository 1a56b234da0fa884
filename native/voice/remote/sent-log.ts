/**
 * Remembers which characters of the shared draft were sent to Pi, beyond the life of the server. A phone that was
 * offline meanwhile still has them, and would otherwise bring them back into the next server's draft.
 *
 * The file holds each send's deletion, which names characters by their ids and contains no text.
 */
import * as v from "valibot";
import { readText, writeAtomic } from "../../../src/common/files.ts";
import { statePath } from "../../../src/common/paths.ts";

const FORMAT = 1;
/** How many messages may be sent while a phone is away, before the text that it holds is forgotten here. */
const MOST_REMEMBERED = 500;

const Stored = v.pipe(
	v.string(),
	v.parseJson(),
	v.object({ version: v.literal(FORMAT), deletions: v.array(v.string()) }),
);

export type SentLog = ReturnType<typeof openSentLog>;

/** A file that cannot be read or written stops nothing. At worst, a phone shows a sent text again. */
export function openSentLog(agentDir: string) {
	const path = statePath(agentDir, "voice", "sent.json");

	function deletions(): string[] {
		try {
			return v.parse(Stored, readText(path)).deletions;
		} catch {
			return [];
		}
	}

	/** It reads the file anew, because another Pi may be serving other phones. */
	function add(deletion: string): void {
		const latest = [...deletions(), deletion].slice(-MOST_REMEMBERED);
		try {
			writeAtomic(path, JSON.stringify({ version: FORMAT, deletions: latest }));
		} catch {
			// The disk is full or read-only.
		}
	}

	return { deletions, add };
}
