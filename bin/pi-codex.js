#!/usr/bin/env node
/** The npm package's command. It runs the binary, which it first builds if the install scripts were off. */
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { dropDependencies } from "./dependencies.js";
import { BINARY, build } from "./package.js";

if (!existsSync(BINARY) && !build()) {
	console.error(`${BINARY} could not be built.\nInstall the package again, with its install scripts on.`);
	process.exit(1);
}
// The install script has not run, or npm has since brought the dependencies back.
if (process.argv[2] === "setup") dropDependencies();

const child = spawn(BINARY, process.argv.slice(2), { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]))
	process.on(signal, () => child.kill(signal));
child.on("error", (error) => {
	console.error(`${BINARY} could not start: ${error.message}\nInstall the package again.`);
	process.exit(1);
});
child.on("exit", (code, signal) => process.exit(code ?? 128 + (signal ? constants.signals[signal] : 0)));
