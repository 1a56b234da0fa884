/** Finds a Pi that runs. */
import { existsSync, lstatSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { devDependencies } from "../../package.json";
import { ifPresent, readText } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { isOlder, OLDEST_PI } from "../common/version.ts";
import { runProgram } from "./run-program.ts";
import { binDir, displayPath } from "./system.ts";

export const PI_PACKAGE = "@earendil-works/pi-coding-agent";
/** The test suite runs against the Pi among the development dependencies. */
export const NEWEST_TESTED_PI: string = devDependencies[PI_PACKAGE];
export const OLDEST_NODE = "22.19";

/** The file name of the script that starts the Pi which setup installs. */
export const LAUNCHER = process.platform === "win32" ? "pi.cmd" : "pi";
export const ownPiDir = (agentDir: string) => statePath(agentDir, "pi");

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
		const pi = await inspectPi(command);
		if (!pi.fault) return pi;
		first ??= pi;
	}
	return first;
}

/**
 * Asks a program for its version, away from the working directory. That may be a stranger's repository, whose
 * `bunfig.toml` or version manager's file would choose what runs.
 */
const askVersion = (argv: string[]) => runProgram(argv, { cwd: existsSync(homedir()) ? homedir() : "/" });

export async function inspectPi(command: string): Promise<Pi> {
	const { output = "", fault } = await askVersion([command, "--version"]);
	const version = /\d+\.\d+\.\d+/.exec(output)?.[0];
	if (version) {
		const tooOld = `Pi ${version} is older than ${OLDEST_PI}, the oldest on which all of pi-codex works.`;
		return { command, version, fault: isOlder(version, OLDEST_PI) ? tooOld : undefined };
	}
	const node = await nodeVersion();
	const tooOld = node && isOlder(node, OLDEST_NODE) && `it needs Node ${OLDEST_NODE} or newer, and this is ${node}`;
	return { command, fault: `${displayPath(command)} does not start: ${tooOld || fault || "it names no version"}.` };
}

export async function nodeVersion(): Promise<string | undefined> {
	return (await askVersion(["node", "-p", "process.versions.node"])).output;
}

/** What a person types to start this Pi. */
export function startCommand({ command }: Pi): string {
	const onPath = Bun.which("pi");
	if (onPath && (onPath === command || isCopyOf(command, onPath))) return "pi";
	const inBin = join(binDir(), LAUNCHER);
	return displayPath(isCopyOf(command, inBin) ? inBin : command);
}

/** Whether `path` has the same text as one of our launchers. The sizes spare reading a large program. */
export function isCopyOf(launcher: string, path: string): boolean {
	const size = (file: string) => ifPresent(() => lstatSync(file))?.size;
	return size(launcher) !== undefined && size(launcher) === size(path) && readText(launcher) === readText(path);
}
