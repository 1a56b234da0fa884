/**
 * Undoes setup, and leaves a Pi that starts. Settings, sessions, logs and usage history stay.
 *
 * This also runs on Node 20, in `cli/setup/without-binary.ts`, so nothing that it calls may need Bun or the payload.
 */
import { existsSync } from "node:fs";
import { statePath } from "../common/paths.ts";
import { findBuilds } from "./active.ts";
import { commandPath, removeCommand } from "./command.ts";
import { listExtensions } from "./extensions.ts";
import { entryPath, removeBuilds } from "./installer.ts";
import { hasOwnPi, removePi } from "./own-pi.ts";
import { editPiList } from "./pi-settings.ts";
import { type InstallRecord, readRecord, removeRecord, updateRecord } from "./record.ts";
import { undoEdit } from "./replaced.ts";
import { extensionsThatNeed, isShim, removeShim } from "./shims.ts";
import { displayPath, removeIfEmpty } from "./system.ts";

/** Each step yields a line for each thing that it did. */
type Step = AsyncGenerator<string>;

export function uninstallQuestion(agentDir: string): string {
	const also = hasOwnPi(agentDir) ? ", and the Pi that its setup installed," : "";
	return `Remove pi-codex${also} from ${displayPath(agentDir)}?`;
}

export async function uninstall(agentDir: string, say: (line: string) => void): Promise<void> {
	let didAnything = false;
	for await (const line of undoSetup(agentDir)) {
		say(line);
		didAnything = true;
	}
	say(didAnything ? "Settings, sessions and usage history are kept." : "Setup has installed nothing here.");
}

async function* undoSetup(agentDir: string): Step {
	const record = readRecord(agentDir);
	// Pi would not start with the replaced packages switched back on beside a copy of pi-codex.
	if (record.disabled.length > 0) yield* switchOffOtherCopies(agentDir);
	const hadEntry = existsSync(entryPath(agentDir));
	const held = removeBuilds(agentDir);
	if (hadEntry && !existsSync(entryPath(agentDir))) yield "Removed the extension and its helper.";
	for (const dir of held)
		yield `Left ${displayPath(dir)} for a Pi that is still running, which removes it as it quits.`;

	yield* switchReplacedOn(agentDir, record);
	yield* removeShimsAndRecord(agentDir, record);
	if (removePi(agentDir)) yield "Removed the Pi that setup installed.";
	if (removeCommand(agentDir)) yield `Removed ${displayPath(commandPath())}.`;
	removeIfEmpty(statePath(agentDir, "approved-commands"));
	removeIfEmpty(statePath(agentDir));
}

/** The copies that setup did not install: a Pi package, or a checkout that Pi's settings name. */
async function* switchOffOtherCopies(agentDir: string): Step {
	for (const { extension } of findBuilds(listExtensions({ agentDir }))) {
		if (extension.entries.includes(entryPath(agentDir))) continue;
		for (const edit of extension.disable) await editPiList(agentDir, edit);
		const where = displayPath(extension.root);
		yield extension.asPackage
			? `Switched off the pi-codex package in ${where}. \`pi remove\` deletes its files.`
			: `Switched off the copy of pi-codex in ${where}.`;
	}
}

async function* switchReplacedOn(agentDir: string, { disabled }: InstallRecord): Step {
	const switchedOn = new Set<string>();
	for (const edit of disabled.toReversed()) if (await undoEdit(agentDir, edit)) switchedOn.add(edit.name);
	for (const name of new Set(disabled.map(({ name }) => name))) {
		yield switchedOn.has(name)
			? `Switched ${name} back on.`
			: `Left ${name} as it is, because Pi's settings for it have changed. If it is off, \`pi config\` switches it on.`;
	}
}

async function* removeShimsAndRecord(agentDir: string, { shims }: InstallRecord): Step {
	const kept: string[] = [];
	for (const dir of shims.filter(isShim)) {
		const importers = extensionsThatNeed(dir, agentDir).join(", ");
		if (importers) kept.push(dir);
		else removeShim(dir);
		yield importers
			? `Left ${displayPath(dir)}, without which ${importers} cannot load.`
			: `Removed ${displayPath(dir)}.`;
	}
	// A later setup refreshes the shims that its record names.
	if (kept.length > 0) await updateRecord(agentDir, () => ({ disabled: [], shims: kept }));
	else removeRecord(agentDir);
}
