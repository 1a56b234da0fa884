/** Undoes setup. Settings, sessions, logs and usage history stay. */
import { existsSync } from "node:fs";
import { statePath } from "../common/paths.ts";
import { entryPath, removeBuilds } from "./build.ts";
import { commandPath, removeCommand } from "./command.ts";
import { removePi } from "./pi.ts";
import { editPiList } from "./pi-settings.ts";
import { readRecord, removeRecord } from "./record.ts";
import { removeShim } from "./shims.ts";
import { removeIfEmpty, tidy } from "./system.ts";

/** Yields a line for each thing that it did. */
export async function* uninstall(agentDir: string): AsyncGenerator<string> {
	const record = readRecord(agentDir);
	const hadEntry = existsSync(entryPath(agentDir));
	const held = removeBuilds(agentDir);
	if (hadEntry && !existsSync(entryPath(agentDir))) yield "Removed the extension and its helper.";
	for (const dir of held) yield `Left ${tidy(dir)} for a Pi that is still running. Delete it once that has quit.`;

	for (const { name, list, before, after } of record.disabled.toReversed()) {
		if (await editPiList(agentDir, { list, before: after, after: before })) yield `Switched ${name} back on.`;
	}
	for (const dir of record.shims) if (removeShim(dir)) yield `Removed ${tidy(dir)}.`;
	removeRecord(agentDir);
	if (removePi(agentDir)) yield "Removed the Pi that setup installed.";
	removeIfEmpty(statePath(agentDir));
	if (await removeCommand()) yield `Removed ${tidy(commandPath())}.`;
}
