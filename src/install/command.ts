/** The `pi-codex` command in the user's own bin folder: a script that starts the one installed copy of the binary. */
import { existsSync, lstatSync, readFileSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ifPresent, writeAtomic } from "../common/files.ts";
import { realPath, statePath } from "../common/paths.ts";
import { setupBuildsDir } from "../helper/builds.ts";
import { BINARY_NAME } from "../helper/locate.ts";
import { launcherFiles } from "./launcher.ts";
import { payload, payloadFiles, UNINSTALL_SCRIPT } from "./payload.ts";
import { writeScript } from "./place-program.ts";
import { removeAfterExit, retireProgram } from "./remove-later.ts";
import { runProgram } from "./run-program.ts";
import { binDir, displayPath, isInside, thisSystem } from "./system.ts";

/** Every pi-codex binary and script holds these bytes, which tells one from a stranger's file without running it. */
const SIGNATURE = "pi-codex binary, safe for setup to replace";
const MAX_SCRIPT_BYTES = 20_000;

export const commandPath = () => join(binDir(), "pi-codex");
const uninstallScriptPath = (agentDir: string) => statePath(agentDir, UNINSTALL_SCRIPT);

/**
 * `npm` is the link that a global npm install makes. `outdated` is a script that starts another build, or a
 * whole binary that a download or release 0.1.0 put there.
 */
export type CommandState = "missing" | "npm" | "foreign" | "outdated" | "current";

const isOurs = (path: string) =>
	ifPresent(() => lstatSync(path))?.isFile() === true && readFileSync(path).includes(SIGNATURE);

interface CommandTarget {
	/** The agent directory whose setup wrote the command. */
	agentDir: string;
	binary: string;
}

/** What the command starts, as its first comment says. Undefined unless the command is a script of ours. */
function commandTarget(): CommandTarget | undefined {
	const size = ifPresent(() => lstatSync(commandPath()))?.size ?? 0;
	if (size === 0 || size > MAX_SCRIPT_BYTES || !isOurs(commandPath())) return undefined;
	const [, binary, agentDir] = / (file:\S+) for (file:\S+)$/m.exec(readFileSync(commandPath(), "utf8")) ?? [];
	return binary && agentDir ? { binary: fileURLToPath(binary), agentDir: fileURLToPath(agentDir) } : undefined;
}

/** A user may have several agent directories, and they share the one command. */
function belongsToAnotherAgentDir(target: CommandTarget | undefined, agentDir: string): target is CommandTarget {
	return target !== undefined && existsSync(target.binary) && realPath(target.agentDir) !== realPath(agentDir);
}

export async function commandState(agentDir: string, buildDir: string): Promise<CommandState> {
	const path = commandPath();
	if (!ifPresent(() => lstatSync(path))) return "missing";
	if (realPath(path).endsWith(join("pi-codex", "bin", "pi-codex.js"))) return "npm";
	if (!isOurs(path)) return "foreign";
	const target = commandTarget();
	if (target && realPath(target.binary) === realPath(join(buildDir, BINARY_NAME))) return "current";
	if (!belongsToAnotherAgentDir(target, agentDir)) return "outdated";
	return (await runProgram([target.binary, "--build-id"])).output === payload().info.id ? "current" : "outdated";
}

/** Makes the command start the binary of `buildDir`, and resolves to what was there before. A foreign file stays. */
export async function installCommand(agentDir: string, buildDir: string): Promise<CommandState> {
	// `pi remove` deletes a package's binary, and what setup changed must still be undone after that.
	const isPackage = !isInside(buildDir, setupBuildsDir(agentDir));
	if (isPackage) writeAtomic(uninstallScriptPath(agentDir), String(payloadFiles().get(UNINSTALL_SCRIPT)));
	const state = await commandState(agentDir, buildDir);
	if (state !== "missing" && state !== "outdated") return state;
	const binary = join(buildDir, BINARY_NAME);
	const launch = {
		argv: [binary],
		note: `Starts the ${SIGNATURE}: ${pathToFileURL(binary)} for ${pathToFileURL(agentDir)}`,
		fallback: isPackage ? uninstallScriptPath(agentDir) : undefined,
		whenMissing: "The pi-codex binary is gone. Run setup again from a download or a clone, or delete this file.",
	};
	for (const [name, text] of Object.entries(launcherFiles("pi-codex", launch, thisSystem()))) {
		const path = join(binDir(), name);
		if (!existsSync(path) || isOurs(path)) writeScript(path, text);
	}
	retireWindowsBinary();
	return state;
}

/** Windows would start a `pi-codex.exe` in the bin folder before it looked for our scripts. */
function retireWindowsBinary(): boolean {
	const path = `${commandPath()}.exe`;
	const found = process.platform === "win32" && isOurs(path);
	if (found) retireProgram(path, binDir());
	return found;
}

/** Says whether there was a command to remove. */
export function removeCommand(agentDir: string): boolean {
	rmSync(uninstallScriptPath(agentDir), { force: true });
	const hadBinary = retireWindowsBinary();
	if (!isOurs(commandPath()) || belongsToAnotherAgentDir(commandTarget(), agentDir)) return hadBinary;
	rmSync(commandPath());
	if (process.platform === "win32" && isOurs(`${commandPath()}.cmd`)) removeAfterExit(`${commandPath()}.cmd`);
	return true;
}

/** How to put the bin folder on PATH, or undefined when it is there. */
export function pathAdvice(): string | undefined {
	const folders = (process.env.PATH ?? "").split(delimiter).map(realPath);
	if (folders.includes(realPath(binDir()))) return undefined;
	if (process.platform === "win32") return `Add ${binDir()} to Path in your account's environment variables.`;
	if (process.env.SHELL?.endsWith("fish")) return `Run: fish_add_path ${displayPath(binDir())}`;
	return 'In your shell\'s profile: export PATH="$HOME/.local/bin:$PATH"';
}
