#!/usr/bin/env node
/** The npm package's command. It runs the binary, which it first builds if the install scripts were off. */
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { build, ROOT } from "./package.js";

const binary = join(ROOT, "dist", process.platform === "win32" ? "pi-codex.exe" : "pi-codex");
if (!existsSync(binary) && !build()) {
	console.error(`${binary} could not be built.\nRun \`npm rebuild pi-codex\` as the user who installed it.`);
	process.exit(1);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]))
	process.on(signal, () => child.kill(signal));
child.on("error", (error) => {
	console.error(`${binary} could not start: ${error.message}\nRun \`npm rebuild pi-codex\`.`);
	process.exit(1);
});
child.on("exit", (code, signal) => process.exit(code ?? 128 + (signal ? constants.signals[signal] : 0)));
