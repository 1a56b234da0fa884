/** Undoes setup. Settings, sessions, logs and usage history stay. */
import { existsSync } from "node:fs";
import { UserError } from "../common/errors.ts";
import { statePath } from "../common/paths.ts";
import { findBuilds } from "./active.ts";
import { entryPath, removeBuilds } from "./build.ts";
import { commandPath, removeCommand } from "./command.ts";
import { listExtensions } from "./extensions.ts";
import { removePi } from "./own-pi.ts";
import { readRecord, removeRecord } from "./record.ts";
import { undoEdit } from "./replaced.ts";
import { removeShim } from "./shims.ts";
import { removeIfEmpty, tidy } from "./system.ts";

/** Yields a line for each thing that it did. */
export async function* uninstall(agentDir: string): AsyncGenerator<string> {
	const record = readRecord(agentDir);
	if (record.disabled.length > 0) refuseBesidePackage(agentDir);
	const hadEntry = existsSync(entryPath(agentDir));
	const held = removeBuilds(agentDir);
	if (hadEntry && !existsSync(entryPath(agentDir))) yield "Removed the extension and its helper.";
	for (const dir of held) yield `Left ${tidy(dir)} for a Pi that is still running. Delete it once that has quit.`;

	for (const edit of record.disabled.toReversed()) {
		if (await undoEdit(agentDir, edit)) yield `Switched ${edit.name} back on.`;
	}
	for (const dir of record.shims) if (removeShim(dir)) yield `Removed ${tidy(dir)}.`;
	removeRecord(agentDir);
	if (removePi(agentDir)) yield "Removed the Pi that setup installed.";
	removeIfEmpty(statePath(agentDir));
	if (await removeCommand()) yield `Removed ${tidy(commandPath())}.`;
}

/** Pi would not start with the replaced packages switched back on beside it. */
function refuseBesidePackage(agentDir: string): void {
	const packaged = findBuilds(listExtensions({ agentDir })).find(({ extension }) => extension.asPackage);
	if (!packaged) return;
	throw new UserError(
		`Nothing was removed, because Pi also loads pi-codex as a package, from ${tidy(packaged.extension.root)}.`,
		"Remove that with `pi remove`, then run this again.",
	);
}
