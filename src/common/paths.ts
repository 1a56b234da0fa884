import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { ifPresent } from "./files.ts";

export function expandHome(path: string): string {
	return path.replace(/^~(?=$|[\\/])/, () => homedir());
}

/**
 * A path that the model gave, as the system takes it. Git Bash, Cygwin and WSL show the model `/c/Users/me`,
 * `/cygdrive/c/Users/me` and `/mnt/c/Users/me`, which on Windows all mean `C:\Users\me`.
 */
export function nativePath(path: string, platform = process.platform): string {
	const [, drive, rest = ""] = /^(?:\/cygdrive|\/mnt)?\/([a-z])(?:\/([^\\]*))?$/i.exec(path) ?? [];
	return platform === "win32" && drive ? `${drive.toUpperCase()}:\\${rest.replaceAll("/", "\\")}` : path;
}

/** Pi's agent directory, for code that runs outside Pi. Inside Pi, use `host.agentDir`. */
export function defaultAgentDir(): string {
	const configured = process.env.PI_CODING_AGENT_DIR;
	return configured ? resolve(expandHome(configured)) : join(homedir(), ".pi", "agent");
}

/** A path inside our own state directory. */
export function statePath(agentDir: string, ...parts: string[]): string {
	return join(agentDir, "pi-codex", ...parts);
}

/** The path with its links resolved, or as given if it does not exist. */
export const realPath = (path: string) => ifPresent(() => realpathSync(path)) ?? path;

/** A folder and those above it, nearest first. */
export function ancestors(dir: string): string[] {
	return dirname(dir) === dir ? [dir] : [dir, ...ancestors(dirname(dir))];
}
