/** The package's `prepack` and `postinstall` scripts. */
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { BINARY, build, ROOT } from "./package.js";
import { unlinkPi } from "./pi-links.js";

const DEPENDENCIES = join(ROOT, "node_modules");
const hasDevDependencies = existsSync(join(DEPENDENCIES, "@biomejs", "biome"));

/** Packing needs Bun and TypeScript, which a fresh clone does not have yet. */
function installDevDependencies() {
	const { optionalDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
	const command = `npx -y bun@${optionalDependencies["@oven/bun-linux-x64"]} install --frozen-lockfile`;
	// npm passes its options on to scripts, and `npm pack --dry-run` must still install.
	const env = { ...process.env, npm_config_dry_run: "false" };
	return spawnSync(command, { shell: true, cwd: ROOT, env, stdio: ["ignore", 2, 2] }).status === 0;
}

function prepack() {
	return (hasDevDependencies || installDevDependencies()) && build("--pack");
}

function postinstall() {
	// A checkout for development is built by `bun run build`.
	if (hasDevDependencies) {
		unlinkPi();
		return true;
	}
	// A global package has its dependencies to itself. They only serve to build the binary, and are larger than it.
	const isGlobal = process.env.npm_config_global === "true";
	if (isGlobal && existsSync(BINARY) && !existsSync(DEPENDENCIES)) return true;
	// Where no binary can be built, the packed extension still runs piped commands and patches.
	if (!build()) return existsSync(join(ROOT, "dist", "extension", "index.ts"));
	if (isGlobal) rmSync(DEPENDENCIES, { recursive: true, force: true, maxRetries: 5 });
	return true;
}

process.exitCode = (process.argv[2] === "prepack" ? prepack() : postinstall()) ? 0 : 1;
