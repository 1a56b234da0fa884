/** The Pi that setup provides where none runs: Pi's package, a Bun to run it on, and a `pi` command. */
import { existsSync, lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isOffline } from "../common/environment.ts";
import { UserError } from "../common/errors.ts";
import { ifPresent, makePrivateDir, writeAtomic } from "../common/files.ts";
import { ancestors, realPath } from "../common/paths.ts";
import { isOlder, OLDEST_PI } from "../common/version.ts";
import { entryValue } from "../config/document.ts";
import { readEntries } from "../config/load.ts";
import { bunPackage, isolationFlags } from "../helper/bun.js";
import { EXE } from "../helper/locate.ts";
import { launcherFiles } from "./launcher.ts";
import { inspectPi, isCopyOf, LAUNCHER, NEWEST_TESTED_PI, OLDEST_NODE, ownPiDir, PI_PACKAGE, type Pi } from "./pi.ts";
import { placeProgram, writeScript } from "./place-program.ts";
import { runProgram } from "./run-program.ts";
import { binDir, hostTarget, thisSystem } from "./system.ts";

/** Bun's arguments for installing a package. */
const BUN_ADD = ["add", "--exact", "--linker=hoisted", "--ignore-scripts"];

/** The script of an installed Pi that is new enough, but cannot start because Node is missing or too old. */
function reusableScript(found: Pi | undefined): string | undefined {
	if (!found || found.version) return undefined;
	const script = realPath(found.command);
	const manifest = ancestors(script)
		.map((dir) => readEntries(join(dir, "package.json"), []))
		.find(Boolean);
	const usable =
		manifest &&
		entryValue(manifest, "name") === PI_PACKAGE &&
		!isOlder(String(entryValue(manifest, "version")), OLDEST_PI);
	return usable && script.endsWith(".js") ? script : undefined;
}

/** The Bun on PATH, behind any version manager's shim, if it is at least as new as ours. */
async function localBun(cwd: string): Promise<string | undefined> {
	const { output: version } = await runProgram(["bun", "--version"], { cwd });
	if (!version || isOlder(version, Bun.version)) return undefined;
	return (await runProgram(["bun", "-p", "process.execPath"], { cwd })).output;
}

/** Sets up Pi under a Bun of its own, whatever Node there is. It downloads only what the machine lacks. */
export async function installPi(agentDir: string, found: Pi | undefined): Promise<Pi> {
	const dir = makePrivateDir(ownPiDir(agentDir));
	const [reusable, local] = [reusableScript(found), await localBun(dir)];
	const runtime = bunPackage(hostTarget());
	await download(
		dir,
		[reusable ? [] : `${PI_PACKAGE}@${NEWEST_TESTED_PI}`, local ? [] : `${runtime}@${Bun.version}`].flat(),
	);

	const bun = join(local ? dir : join(dir, "node_modules", runtime, "bin"), `bun${EXE}`);
	// The Bun on PATH is copied, because it may lie in npx's cache and vanish.
	if (local) placeProgram(local, bun);
	const config = join(dir, "bunfig.toml");
	writeAtomic(config, "");
	const script = reusable ?? join(dir, "node_modules", PI_PACKAGE, "dist", "bundle", "cli.js");
	// `pi update` must be told how to update this kind of install. It splits the command at spaces and ignores quotes,
	// so a path with a space cannot be given.
	const update = reusable || /\s/.test(dir) ? undefined : [bun, ...BUN_ADD, `--cwd=${dir}`, "{installSpec}"].join(" ");
	const launch = {
		argv: [bun, ...isolationFlags(config), script],
		env: update ? { PI_SELF_UPDATE_COMMAND: update } : undefined,
	};
	const launchers = Object.entries(launcherFiles("pi", launch, thisSystem()));
	const isFree = (name: string) =>
		!ifPresent(() => lstatSync(join(binDir(), name))) || isCopyOf(join(dir, name), join(binDir(), name));
	const forBin = launchers.filter(([name]) => isFree(name));
	for (const [name, text] of launchers) writeScript(join(dir, name), text);

	const pi = await inspectPi(join(dir, LAUNCHER));
	if (pi.fault)
		throw new UserError(pi.fault, `Install Node ${OLDEST_NODE} or newer, then: npm install -g ${PI_PACKAGE}`);
	for (const [name, text] of forBin) writeScript(join(binDir(), name), text);
	return pi;
}

async function download(dir: string, packages: string[]): Promise<void> {
	if (packages.length === 0) return;
	if (isOffline())
		throw new UserError("PI_OFFLINE is set, so Pi was not downloaded.", "Unset it and run `pi-codex setup` again.");
	if (!existsSync(join(dir, "package.json"))) writeAtomic(join(dir, "package.json"), "{}\n");
	const add = [process.execPath, ...BUN_ADD, ...packages];
	// Bun's usual cache would keep a copy of everything after an uninstall.
	const ownCache = join(dir, "cache");
	// With BUN_BE_BUN our own binary is Bun's package manager.
	const env = { BUN_BE_BUN: "1", BUN_INSTALL_CACHE_DIR: process.env.BUN_INSTALL_CACHE_DIR ?? ownCache };
	const { fault } = await runProgram(add, { cwd: dir, env, timeout: 600_000 });
	rmSync(ownCache, { recursive: true, force: true });
	if (fault)
		throw new UserError(`Pi could not be downloaded: ${fault}`, "Check the network and run `pi-codex setup` again.");
}

export const hasOwnPi = (agentDir: string) => existsSync(join(ownPiDir(agentDir), LAUNCHER));

/** Removes the Pi that setup installed, and says whether there was one. */
export function removePi(agentDir: string): boolean {
	const installed = hasOwnPi(agentDir);
	for (const name of ["pi", "pi.cmd"]) {
		if (isCopyOf(join(ownPiDir(agentDir), name), join(binDir(), name))) rmSync(join(binDir(), name));
	}
	rmSync(ownPiDir(agentDir), { recursive: true, force: true });
	return installed;
}
