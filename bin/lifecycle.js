/** The package's `prepack` and `postinstall` scripts. */
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { BINARY, build, ROOT } from "./package.js";
import { unlinkPi } from "./pi-links.js";

const DEPENDENCIES = join(ROOT, "node_modules");
const hasDependencies = existsSync(join(DEPENDENCIES, "commander", "package.json"));
const hasDevDependencies = existsSync(join(DEPENDENCIES, "@biomejs", "biome"));
const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
/** A clone that lacks the development dependencies is one that `pi install <git url>` made. */
const isClone = existsSync(join(ROOT, ".git"));
/** Whether `node_modules` is ours alone. In any other install the dependencies lie beside other packages or in a store. */
const ownsDependencies =
	process.env.npm_config_user_agent?.startsWith("npm/") && (isClone || process.env.npm_config_global === "true");

/** Packing needs Bun and TypeScript, which a fresh clone does not have yet. */
function installDevDependencies() {
	const command = `npx -y bun@${manifest.optionalDependencies["@oven/bun-linux-x64"]} install --frozen-lockfile`;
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
	// `npm rebuild` runs this again, after the dependencies have gone.
	if (ownsDependencies && existsSync(BINARY) && !hasDependencies) return true;
	// Where no binary can be built, the packed extension still runs piped commands and patches.
	if (!build()) return existsSync(join(ROOT, "dist", "extension", "index.ts"));
	if (ownsDependencies) dropDependencies();
	return true;
}

/** The dependencies only serve to build the binary, and are larger than it. */
function dropDependencies() {
	rmSync(DEPENDENCIES, { recursive: true, force: true, maxRetries: 5 });
	if (!isClone) return;
	// Each `pi update` would install a clone's dependencies again if their folders were missing.
	for (const name of Object.keys(manifest.dependencies)) mkdirSync(join(DEPENDENCIES, name), { recursive: true });
}

process.exitCode = (process.argv[2] === "prepack" ? prepack() : postinstall()) ? 0 : 1;
