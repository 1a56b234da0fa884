/** Undoes setup. Settings, sessions, logs and usage history stay. */
import { existsSync } from "node:fs";
import { statePath } from "../common/paths.ts";
import { findBuilds } from "./active.ts";
import { commandPath, removeCommand } from "./command.ts";
import { listExtensions } from "./extensions.ts";
import { entryPath, removeBuilds } from "./installer.ts";
import { removePi } from "./own-pi.ts";
import { editPiList } from "./pi-settings.ts";
import { readRecord, removeRecord } from "./record.ts";
import { undoEdit } from "./replaced.ts";
import { removeShim } from "./shims.ts";
import { displayPath, removeIfEmpty } from "./system.ts";

/** Yields a line for each thing that it did. */
export async function* uninstall(agentDir: string): AsyncGenerator<string> {
	const record = readRecord(agentDir);
	// Pi would not start with the replaced packages switched back on beside ours.
	if (record.disabled.length > 0) yield* switchOffOurPackages(agentDir);
	const hadEntry = existsSync(entryPath(agentDir));
	const held = removeBuilds(agentDir);
	if (hadEntry && !existsSync(entryPath(agentDir))) yield "Removed the extension and its helper.";
	for (const dir of held)
		yield `Left ${displayPath(dir)} for a Pi that is still running, which removes it as it quits.`;

	for (const edit of record.disabled.toReversed()) {
		if (await undoEdit(agentDir, edit)) yield `Switched ${edit.name} back on.`;
	}
	for (const dir of record.shims) if (removeShim(dir)) yield `Removed ${displayPath(dir)}.`;
	removeRecord(agentDir);
	if (removePi(agentDir)) yield "Removed the Pi that setup installed.";
	removeIfEmpty(statePath(agentDir, "approved-commands"));
	removeIfEmpty(statePath(agentDir));
	if (removeCommand(agentDir)) yield `Removed ${displayPath(commandPath())}.`;
}

async function* switchOffOurPackages(agentDir: string): AsyncGenerator<string> {
	for (const { extension } of findBuilds(listExtensions({ agentDir }))) {
		if (!extension.asPackage) continue;
		for (const edit of extension.disable) await editPiList(agentDir, edit);
		yield `Switched off the pi-codex package in ${displayPath(extension.root)}. \`pi remove\` deletes its files.`;
	}
}
