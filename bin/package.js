/** How the npm package builds itself. Plain JavaScript for Node 20. */
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { findBun, isolationFlags } from "../src/helper/bun.js";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const MANIFEST = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
export const BINARY = join(ROOT, "dist", process.platform === "win32" ? "pi-codex.exe" : "pi-codex");

/**
 * Runs the build script, and says whether it succeeded.
 * @param {string[]} args
 */
export function build(...args) {
	const bun = findBun(ROOT);
	if (!bun) {
		console.error("pi-codex needs Bun to build its helper, and found none that runs here.");
		console.error("Install Bun, or reinstall pi-codex with its optional dependencies.");
		return false;
	}
	const flags = isolationFlags(join(ROOT, "native", "bunfig.toml"));
	const script = join(ROOT, "scripts", "build.ts");
	// Its output goes to stderr, because stdout is for the data of the command that is waiting.
	return spawnSync(bun, [...flags, script, "--package", ...args], { cwd: ROOT, stdio: ["ignore", 2, 2] }).status === 0;
}
