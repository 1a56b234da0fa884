/** Where the journal keeps its records. This part is small enough to run at every start. */
import { existsSync, readdirSync } from "node:fs";
import { statePath } from "../common/paths.ts";

/** `pending` holds patches being written, `done` those that can be undone, `rescued` old files that could not go back. */
export function journalDir(agentDir: string, part: "pending" | "done" | "rescued"): string {
	return statePath(agentDir, "patches", part);
}

export function listRecords(dir: string): string[] {
	return existsSync(dir) ? readdirSync(dir) : [];
}
