/** What setup changed outside our own folders, so that uninstall can undo exactly that. */
import { rmSync } from "node:fs";
import { UserError } from "../common/errors.ts";
import { withFileLock, writeAtomic } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { entryValue, readDocument } from "../config/document.ts";
import type { ListEdit } from "./pi-settings.ts";

export interface InstallRecord {
	/** Edits to Pi's own settings that switched a replaced package off. */
	disabled: (ListEdit & { name: string })[];
	/** The folders of the shims, which are described in `shims.ts`. */
	shims: string[];
}

const FORMAT = 1;

const recordPath = (agentDir: string) => statePath(agentDir, "install.json");

export function readRecord(agentDir: string): InstallRecord {
	const path = recordPath(agentDir);
	const entries = readDocument(path)?.entries ?? new Map();
	if ((entryValue(entries, "version") ?? FORMAT) !== FORMAT) {
		throw new UserError(`${path} was written by a newer pi-codex.`, "Use that release.");
	}
	return {
		disabled: entryValue(entries, "disabled") ?? [],
		shims: entryValue(entries, "shims") ?? [],
	} as InstallRecord;
}

export function updateRecord(
	agentDir: string,
	change: (record: InstallRecord) => Partial<InstallRecord>,
): Promise<void> {
	return withFileLock(recordPath(agentDir), () => {
		const record = readRecord(agentDir);
		const next = { version: FORMAT, ...record, ...change(record) };
		writeAtomic(recordPath(agentDir), `${JSON.stringify(next, null, 2)}\n`);
	});
}

export function removeRecord(agentDir: string): void {
	rmSync(recordPath(agentDir), { force: true });
}
