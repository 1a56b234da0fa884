import { join } from "node:path";
import { ROOT } from "./build.ts";

export const PI_CLI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

/** Whether a system program is there. A user's run skips the tests that lack one; CI fails instead. */
export function available(name, present = Bun.which(name)) {
	if (!present && process.env.CI) throw new Error(`${name} is required in CI`);
	return Boolean(present);
}

const node = [process.env.PI_CODEX_TEST_NODE, Bun.which("node")].find(
	(path) => path && Bun.semver.satisfies(Bun.spawnSync([path, "--version"]).stdout.toString().trim(), ">=22.19"),
);

export const RUNTIME_PATHS = { node, bun: process.execPath };
/** The runtimes that Pi can run on here. Tests use the first unless they name one. */
export const RUNTIMES = available("Node 22.19 or newer", node ?? "") ? ["node", "bun"] : ["bun"];
