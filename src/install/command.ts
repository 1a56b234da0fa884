/** The `pi-codex` command in the user's own bin folder. */
import { lstatSync, readFileSync, rmSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { ifPresent } from "../common/files.ts";
import { BINARY_NAME } from "../helper/locate.ts";
import { payload } from "./payload.ts";
import { attempt, binDir, placeProgram, realPath, tidy } from "./system.ts";

/** Every pi-codex binary holds these bytes, which tells one from a stranger's file without running it. */
const SIGNATURE = "pi-codex binary, safe for setup to replace";

export const commandPath = () => join(binDir(), BINARY_NAME);

export type CommandState = "missing" | "npm" | "foreign" | "other build" | "current";

export async function commandState(): Promise<CommandState> {
	const path = commandPath();
	const stats = ifPresent(() => lstatSync(path));
	if (!stats) return "missing";
	if (realPath(path).endsWith(join("pi-codex", "bin", "pi-codex.js"))) return "npm";
	// Searching the whole binary is slow, and no stranger's file has exactly our size.
	const ours = () => stats.size === statSync(process.execPath).size || readFileSync(path).includes(SIGNATURE);
	if (!stats.isFile() || !ours()) return "foreign";
	return (await attempt([path, "--build-id"])).output === payload().info.id ? "current" : "other build";
}

/** Makes the command the binary of `buildDir`, and resolves to what was there before. A foreign file stays. */
export async function installCommand(buildDir: string): Promise<CommandState> {
	const state = await commandState();
	if (state === "missing" || state === "other build") placeProgram(join(buildDir, BINARY_NAME), commandPath());
	return state;
}

export async function removeCommand(): Promise<boolean> {
	const ours = ["current", "other build"].includes(await commandState());
	if (ours) rmSync(commandPath());
	return ours;
}

/** How to put the bin folder on PATH, or undefined when it is there. */
export function pathAdvice(): string | undefined {
	const folders = (process.env.PATH ?? "").split(delimiter).map(realPath);
	if (folders.includes(realPath(binDir()))) return undefined;
	if (process.platform === "win32") return `Add ${binDir()} to Path in your account's environment variables.`;
	if (process.env.SHELL?.endsWith("fish")) return `Run: fish_add_path ${tidy(binDir())}`;
	return 'In your shell\'s profile: export PATH="$HOME/.local/bin:$PATH"';
}
