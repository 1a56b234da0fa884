/**
 * Installs, checks and removes pi-codex. This code runs in the binary, outside Pi.
 *
 * The binary carries a built extension, its payload. This file unpacks that, with a copy of the binary as the helper,
 * into a build folder that never changes. It then writes the entry: the one small file that Pi discovers, which names
 * the build to load. Setup (`cli/setup`) first switches off the replaced packages and finds a Pi, and afterwards adds
 * the command and the shims and runs the checks.
 *
 *   payload.ts, build-info.ts       what the binary carries; the line of the entry that names a build
 *   trial.ts                        undoes an install with which Pi no longer starts
 *   command.ts, launcher.ts         the `pi-codex` command; the scripts behind it and `pi`
 *   pi.ts, own-pi.ts                finds a Pi that runs; installs one on Bun
 *   pi-settings.ts, extensions.ts   edits Pi's settings; lists the extensions that they load
 *   active.ts                       the copies of pi-codex among those
 *   replaced.ts, shims.ts           switches replaced packages off; keeps imports of their API working
 *   migrate.ts                      rewrites their settings in today's shape
 *   record.ts, uninstall.ts         notes the changes outside our own folders; undoes everything
 *   doctor.ts, checks/              runs the checks; the checks themselves
 *   system.ts, run-program.ts       the machine's folders and paths; runs other programs
 *   place-program.ts                writes programs and scripts in one step
 *   remove-later.ts                 deletes a running program on Windows
 */
import { copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { UserError } from "../common/errors.ts";
import { ifPresent, makePrivateDir, readText, renameWithRetry, withFileLock, writeAtomic } from "../common/files.ts";
import { realPath } from "../common/paths.ts";
import { freeBackupPath } from "../config/edit.ts";
import { isHeld, packageBuildsDir, pruneBuilds, setupBuildsDir } from "../helper/builds.ts";
import { BINARY_NAME } from "../helper/locate.ts";
import { buildInfoOf, withBuildInfo } from "./build-info.ts";
import { payload, payloadFiles } from "./payload.ts";
import { placeProgram } from "./place-program.ts";
import { retireProgram } from "./remove-later.ts";
import { runProgram } from "./run-program.ts";
import { isInside, removeIfEmpty } from "./system.ts";

const ENTRY = "extension/index.ts";

export const entryPath = (agentDir: string) => join(agentDir, "extensions", "pi-codex", "index.ts");
export const ownBuildDir = (agentDir: string) => join(setupBuildsDir(agentDir), payload().info.id);

/** The entry that loads this binary's build. */
export function entryText(agentDir: string): string {
	// Pi resolves links before it loads a file.
	const dir = relative(realPath(dirname(entryPath(agentDir))), realPath(ownBuildDir(agentDir)));
	return withBuildInfo(String(payloadFiles().get(ENTRY)), { ...payload().info, route: "setup", dir });
}

/**
 * Whether someone else's extension has our folder's name. An entry that we do not recognise is taken for a damaged one
 * of ours if builds of ours are installed.
 */
function isForeign(agentDir: string): boolean {
	const entry = entryPath(agentDir);
	if (buildInfoOf(readText(entry))) return false;
	return (
		existsSync(join(dirname(entry), "package.json")) || (existsSync(entry) && !existsSync(setupBuildsDir(agentDir)))
	);
}

/** The files of this binary's build that `dir` lacks, or holds with other bytes. */
export function damagedFiles(dir: string): [path: string, data: Buffer][] {
	const intact = (path: string, data: Buffer) => ifPresent(() => readFileSync(join(dir, path)))?.equals(data);
	return [...payloadFiles()].filter(([path, data]) => path !== ENTRY && !intact(path, data));
}

/** Makes this binary the helper in `dir`. Resolves to false if it already was. */
export async function installHelper(dir: string): Promise<boolean> {
	const helper = join(dir, BINARY_NAME);
	if ((await runProgram([helper, "--build-id"])).output === payload().info.id) return false;
	// A package's binary can be shared, because a package manager replaces its files and never writes into them.
	placeProgram(process.execPath, helper, { share: payload().info.route === "package" });
	return true;
}

/** Resolves to whether anything changed. The entry comes last, so Pi sees the whole old build or the whole new one. */
export function installBuild(agentDir: string): Promise<boolean> {
	const { info } = payload();
	const entry = entryPath(agentDir);
	return withFileLock(setupBuildsDir(agentDir), async () => {
		const before = readText(entry);
		const previous = buildInfoOf(before);
		if (isForeign(agentDir)) {
			throw new UserError(`${dirname(entry)} holds something that setup did not install.`, "Move it away first.");
		}
		const dir = makePrivateDir(ownBuildDir(agentDir));
		const damaged = damagedFiles(dir);
		for (const [path, data] of damaged) writeAtomic(join(dir, path), data);
		const helperChanged = await installHelper(dir);

		makePrivateDir(dirname(entry));
		const after = entryText(agentDir);
		if (before && !previous) copyFileSync(entry, freeBackupPath(entry));
		if (after !== before) writeAtomic(entry, after);
		// A Pi that is starting now may have read the previous entry without holding its build yet.
		pruneBuilds(setupBuildsDir(agentDir), [info.id, previous?.id]);
		return damaged.length > 0 || helperChanged || after !== before;
	});
}

/** Removes every build but the one that the entry names. Call it once a Pi that read the older entry has started. */
export async function removePreviousBuild(agentDir: string): Promise<void> {
	const root = setupBuildsDir(agentDir);
	if (!existsSync(root)) return;
	await withFileLock(root, () => pruneBuilds(root, [buildInfoOf(readText(entryPath(agentDir)))?.id]));
}

/** Undoes `installBuild`, given the entry's text from before it. */
export async function restoreEntry(agentDir: string, before: string | undefined): Promise<void> {
	if (before === undefined) rmSync(entryPath(agentDir), { force: true });
	else writeAtomic(entryPath(agentDir), before);
	await removePreviousBuild(agentDir);
	for (const dir of [dirname(entryPath(agentDir)), setupBuildsDir(agentDir)]) removeIfEmpty(dir);
}

/** Removes the entry and every build. Returns the folders that stay because a running Pi holds them. */
export function removeBuilds(agentDir: string): string[] {
	const entry = entryPath(agentDir);
	if (buildInfoOf(readText(entry))) rmSync(entry);
	// Pi would go on loading a changed or damaged entry. It may hold a user's edits, so it is kept under another name.
	else if (existsSync(entry) && !isForeign(agentDir)) renameWithRetry(entry, freeBackupPath(entry));
	const roots = [setupBuildsDir(agentDir), packageBuildsDir(agentDir)];
	const runsFromBuild = roots.some((root) => isInside(process.execPath, root));
	if (process.platform === "win32" && runsFromBuild && !isHeld(dirname(process.execPath)))
		retireProgram(process.execPath, agentDir);
	const held = roots.flatMap((root) => pruneBuilds(root, []));
	for (const dir of [dirname(entry), ...roots]) removeIfEmpty(dir);
	return held;
}
