/** The package's `prepack` and `postinstall` scripts. */
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { dropDependencies, hasEveryDependencyIn, isDevelopmentCheckout } from "./dependencies.js";
import { BINARY, build, MANIFEST, ROOT } from "./package.js";
import { unlinkPi } from "./pi-links.js";

/** Packing needs Bun and TypeScript, which a fresh clone does not have yet. */
function installDevDependencies() {
	const command = `npx -y bun@${MANIFEST.optionalDependencies["@oven/bun-linux-x64"]} install --frozen-lockfile`;
	// npm passes its options on to scripts, and `npm pack --dry-run` must still install.
	const env = { ...process.env, npm_config_dry_run: "false" };
	return spawnSync(command, { shell: true, cwd: ROOT, env, stdio: ["ignore", 2, 2] }).status === 0;
}

function prepack() {
	return (isDevelopmentCheckout || installDevDependencies()) && build("--pack");
}

function postinstall() {
	// A checkout for development is built by `bun run build`.
	if (isDevelopmentCheckout) {
		unlinkPi();
		return true;
	}
	// `npm rebuild` runs this again, after the dependencies have gone.
	const searched = createRequire(import.meta.url).resolve.paths("commander") ?? [];
	if (existsSync(BINARY) && !hasEveryDependencyIn(searched)) return true;
	// Where no binary can be built, the packed extension still runs piped commands and patches.
	if (!build()) return existsSync(join(ROOT, "dist", "extension", "index.ts"));
	dropDependencies();
	return true;
}

process.exitCode = (process.argv[2] === "prepack" ? prepack() : postinstall()) ? 0 : 1;
