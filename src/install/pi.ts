/** Finds a Pi that runs, and installs one where there is none. */
import { existsSync, lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { devDependencies } from "../../package.json";
import { UserError } from "../common/errors.ts";
import { makePrivateDir, readText, writeAtomic } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { OLDEST_PI } from "../common/version.ts";
import { entryValue } from "../config/document.ts";
import { readEntries } from "../config/load.ts";
import { bunPackage, isolationFlags } from "../helper/bun.js";
import { EXE } from "../helper/locate.ts";
import { ancestors, attempt, binDir, hostTarget, isOffline, isOlder, placeProgram, realPath, tidy } from "./system.ts";

export const PI_PACKAGE = "@earendil-works/pi-coding-agent";
export const TESTED_PI = devDependencies[PI_PACKAGE];
export const OLDEST_NODE = "22.19";

const LAUNCHER = process.platform === "win32" ? "pi.cmd" : "pi";
const ownPiDir = (agentDir: string) => statePath(agentDir, "pi");

export interface Pi {
	command: string;
	/** Missing when it does not start. */
	version?: string;
	/** Why pi-codex cannot work with it. */
	fault?: string;
}

/** The Pi on PATH, or else the one that setup installed. One that works comes before one that does not. */
export async function findPi(agentDir: string): Promise<Pi | undefined> {
	const own = join(ownPiDir(agentDir), LAUNCHER);
	let first: Pi | undefined;
	for (const command of [Bun.which("pi"), existsSync(own) && own]) {
		if (!command) continue;
		const pi = await inspect(command);
		if (!pi.fault) return pi;
		first ??= pi;
	}
	return first;
}

async function inspect(command: string): Promise<Pi> {
	const { output = "", fault } = await attempt([command, "--version"]);
	const version = /\d+\.\d+\.\d+/.exec(output)?.[0];
	if (version) {
		const tooOld = `Pi ${version} is older than ${OLDEST_PI}, the oldest that pi-codex works with.`;
		return { command, version, fault: isOlder(version, OLDEST_PI) ? tooOld : undefined };
	}
	const node = await nodeVersion();
	const tooOld = node && isOlder(node, OLDEST_NODE) && `it needs Node ${OLDEST_NODE} or newer, and this is ${node}`;
	return { command, fault: `${tidy(command)} does not start: ${tooOld || fault || "it names no version"}.` };
}

export async function nodeVersion(): Promise<string | undefined> {
	return (await attempt(["node", "-p", "process.versions.node"])).output;
}

/** What a person types to start this Pi. */
export function startCommand({ command }: Pi): string {
	const onPath = Bun.which("pi");
	if (onPath && (onPath === command || isCopyOf(command, onPath))) return "pi";
	const inBin = join(binDir(), LAUNCHER);
	return tidy(isCopyOf(command, inBin) ? inBin : command);
}

function isCopyOf(launcher: string, path: string): boolean {
	const size = (file: string) => lstatSync(file, { throwIfNoEntry: false })?.size;
	return size(launcher) !== undefined && size(launcher) === size(path) && readText(launcher) === readText(path);
}

/** The script of a Pi that is new enough and lacks only a runtime. */
function strandedScript(found: Pi | undefined): string | undefined {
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
	const { output: version } = await attempt(["bun", "--version"]);
	if (!version || isOlder(version, Bun.version)) return undefined;
	return (await attempt(["bun", "-p", "process.execPath"], { cwd })).output;
}

/** Sets up Pi under a Bun of its own, whatever Node there is. It downloads only what the machine lacks. */
export async function installPi(agentDir: string, found: Pi | undefined): Promise<Pi> {
	const dir = makePrivateDir(ownPiDir(agentDir));
	const [stranded, local] = [strandedScript(found), await localBun(dir)];
	const runtime = bunPackage(hostTarget());
	await download(dir, [stranded ? [] : `${PI_PACKAGE}@${TESTED_PI}`, local ? [] : `${runtime}@${Bun.version}`].flat());

	const bun = join(local ? dir : join(dir, "node_modules", runtime, "bin"), `bun${EXE}`);
	// The one on PATH may be only npx's cached copy.
	if (local) placeProgram(local, bun);
	const config = join(dir, "bunfig.toml");
	writeAtomic(config, "");
	const script = stranded ?? join(dir, "node_modules", PI_PACKAGE, "dist", "bundle", "cli.js");
	const launcher = join(dir, LAUNCHER);
	const inBin = join(binDir(), LAUNCHER);
	const binIsFree = !lstatSync(inBin, { throwIfNoEntry: false }) || isCopyOf(launcher, inBin);
	writeAtomic(launcher, launcherText([bun, ...isolationFlags(config), script]), 0o755);

	const pi = await inspect(launcher);
	if (pi.fault)
		throw new UserError(pi.fault, `Install Node ${OLDEST_NODE} or newer, then: npm install -g ${PI_PACKAGE}`);
	if (binIsFree) placeProgram(launcher, inBin);
	return pi;
}

async function download(dir: string, packages: string[]): Promise<void> {
	if (packages.length === 0) return;
	if (isOffline())
		throw new UserError("PI_OFFLINE is set, so Pi was not downloaded.", "Unset it and run `pi-codex setup` again.");
	if (!existsSync(join(dir, "package.json"))) writeAtomic(join(dir, "package.json"), "{}\n");
	const add = [process.execPath, "add", "--exact", "--linker=hoisted", "--ignore-scripts", ...packages];
	// With this variable our own binary is Bun's package manager.
	const { fault } = await attempt(add, { cwd: dir, env: { BUN_BE_BUN: "1" }, timeout: 600_000 });
	if (fault)
		throw new UserError(`Pi could not be downloaded: ${fault}`, "Check the network and run `pi-codex setup` again.");
}

function launcherText(argv: string[]): string {
	if (process.platform === "win32") return `@${argv.map((word) => `"${word.replaceAll("%", "%%")}"`).join(" ")} %*\r\n`;
	return `#!/bin/sh\nexec ${argv.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ")} "$@"\n`;
}

/** Removes the Pi that setup installed, and says whether there was one. */
export function removePi(agentDir: string): boolean {
	const launcher = join(ownPiDir(agentDir), LAUNCHER);
	const installed = existsSync(launcher);
	if (isCopyOf(launcher, join(binDir(), LAUNCHER))) rmSync(join(binDir(), LAUNCHER));
	rmSync(ownPiDir(agentDir), { recursive: true, force: true });
	return installed;
}
