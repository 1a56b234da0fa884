/** Installs a build on trial. Pi refuses to start when two extensions have a tool of one name, and only Pi can tell. */
import { errorMessage, UserError } from "../common/errors.ts";
import { readText } from "../common/files.ts";
import { within } from "../common/values.ts";
import type { SettingsLocation } from "../config/load.ts";
import { type PiSetup, runScratchPi } from "../selftest/conversation.ts";
import { findBuilds } from "./active.ts";
import { buildInfoOf } from "./build-info.ts";
import { listExtensions, type PiExtension } from "./extensions.ts";
import { entryPath, installBuild, restoreEntry } from "./installer.ts";
import { payload } from "./payload.ts";
import type { Pi } from "./pi.ts";

/** A clash ends Pi as soon as it has loaded the extensions. A Pi that is still running after this long has none. */
const START_LIMIT_MS = 30_000;

/** Pi's settings for a scratch agent directory that loads exactly these extensions. */
export function settingsThatLoad(extensions: PiExtension[]) {
	return {
		packages: extensions.flatMap(({ asPackage }) => asPackage ?? []),
		extensions: extensions.flatMap(({ asPackage, entries }) => (asPackage ? [] : entries)),
	};
}

/** Like `installBuild`, but if Pi no longer starts with the new build, it puts back what was there and throws. */
export async function installUnlessPiBreaks(place: SettingsLocation, pi: Pi | undefined): Promise<boolean> {
	const before = readText(entryPath(place.agentDir));
	const changed = await installBuild(place.agentDir);
	if (!pi || pi.fault || buildInfoOf(before)?.id === payload().info.id) return changed;

	const all = listExtensions(place);
	const ours = findBuilds(all).map(({ extension }) => extension);
	const others = all.filter((extension) => !ours.includes(extension));
	const fault = others.length > 0 && (await whyPiDoesNotStart(pi, all));
	// If Pi also fails without pi-codex, undoing the install would not help. The checks report that fault.
	if (!fault || (await whyPiDoesNotStart(pi, others))) return changed;

	await restoreEntry(place.agentDir, before);
	throw new UserError(
		`Setup was undone, because Pi does not start with pi-codex beside your other extensions. ${fault}`,
		"Switch off the other extension with `pi config` (add `--local` for a project's), then run `pi-codex setup` again.",
	);
}

async function whyPiDoesNotStart(pi: Pi, extensions: PiExtension[]): Promise<string | undefined> {
	const setup: PiSetup = { pi: pi.command, piSettings: settingsThatLoad(extensions), settings: {} };
	try {
		await runScratchPi(setup, ({ firstRequest }) => within(START_LIMIT_MS, firstRequest()));
		return undefined;
	} catch (error) {
		return errorMessage(error).split("\n")[0];
	}
}
