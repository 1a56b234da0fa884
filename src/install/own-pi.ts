/** The Pi that setup provides where none runs. */
import { existsSync, lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { devDependencies } from "../../package.json";
import { isOffline } from "../common/environment.ts";
import { UserError } from "../common/errors.ts";
import { makePrivateDir, writeAtomic } from "../common/files.ts";
import { isOlder, OLDEST_PI } from "../common/version.ts";
import { entryValue } from "../config/document.ts";
import { readEntries } from "../config/load.ts";
import { bunPackage, isolationFlags } from "../helper/bun.js";
import { EXE } from "../helper/locate.ts";
import { inspectPi, isCopyOf, LAUNCHER, OLDEST_NODE, ownPiDir, PI_PACKAGE, type Pi } from "./pi.ts";
import { ancestors, attempt, binDir, hostTarget, placeProgram, realPath } from "./system.ts";

const ADD = ["add", "--exact", "--linker=hoisted", "--ignore-scripts"];

/** The script of a Pi that is new enough and lacks only a runtime. */
function strandedScript(found: Pi | undefined): string | undefined {
	if (!found || found.version) return undefined;
	const script = realPath(found.command);
	const manifest = ancestors(script)
		.map((dir) => readEntries(join(dir, "package.json"), []))
		.find(Boolean);
	const usable =
		manifest &&
		entryValue(manifest, "name") === PI_PACKAGE &&
		!isOlder(String(entryValue(manifest, "version")), OLDEST_PI);
	return usable && script.endsWith(".js") ? script : undefined;
}

/** The Bun on PATH, behind any version manager's shim, if it is at least as new as ours. */
async function localBun(cwd: string): Promise<string | undefined> {
	const { output: version } = await attempt(["bun", "--version"]);
	if (!version || isOlder(version, Bun.version)) return undefined;
	return (await attempt(["bun", "-p", "process.execPath"], { cwd })).output;
}

/** Sets up Pi under a Bun of its own, whatever Node there is. It downloads only what the machine lacks. */
export async function installPi(agentDir: string, found: Pi | undefined): Promise<Pi> {
	const dir = makePrivateDir(ownPiDir(agentDir));
	const [stranded, local] = [strandedScript(found), await localBun(dir)];
	const runtime = bunPackage(hostTarget());
	await download(
		dir,
		[stranded ? [] : `${PI_PACKAGE}@${devDependencies[PI_PACKAGE]}`, local ? [] : `${runtime}@${Bun.version}`].flat(),
	);

	const bun = join(local ? dir : join(dir, "node_modules", runtime, "bin"), `bun${EXE}`);
	// The one on PATH may be only npx's cached copy.
	if (local) placeProgram(local, bun);
	const config = join(dir, "bunfig.toml");
	writeAtomic(config, "");
	const script = stranded ?? join(dir, "node_modules", PI_PACKAGE, "dist", "bundle", "cli.js");
	const launcher = join(dir, LAUNCHER);
	const inBin = join(binDir(), LAUNCHER);
	const binIsFree = !lstatSync(inBin, { throwIfNoEntry: false }) || isCopyOf(launcher, inBin);
	// `pi update` does not know this kind of install. It splits the command at spaces, and knows no quotes.
	const update = stranded || /\s/.test(dir) ? undefined : [bun, ...ADD, `--cwd=${dir}`, "{installSpec}"].join(" ");
	writeAtomic(launcher, launcherText([bun, ...isolationFlags(config), script], update), 0o755);

	const pi = await inspectPi(launcher);
	if (pi.fault)
		throw new UserError(pi.fault, `Install Node ${OLDEST_NODE} or newer, then: npm install -g ${PI_PACKAGE}`);
	if (binIsFree) placeProgram(launcher, inBin);
	return pi;
}

async function download(dir: string, packages: string[]): Promise<void> {
	if (packages.length === 0) return;
	if (isOffline())
		throw new UserError("PI_OFFLINE is set, so Pi was not downloaded.", "Unset it and run `pi-codex setup` again.");
	if (!existsSync(join(dir, "package.json"))) writeAtomic(join(dir, "package.json"), "{}\n");
	const add = [process.execPath, ...ADD, ...packages];
	// With this variable our own binary is Bun's package manager.
	const { fault } = await attempt(add, { cwd: dir, env: { BUN_BE_BUN: "1" }, timeout: 600_000 });
	if (fault)
		throw new UserError(`Pi could not be downloaded: ${fault}`, "Check the network and run `pi-codex setup` again.");
}

function launcherText(argv: string[], update: string | undefined): string {
	const variables = update ? [`PI_SELF_UPDATE_COMMAND=${update}`] : [];
	if (process.platform === "win32") {
		const quote = (word: string) => `"${word.replaceAll("%", "%%")}"`;
		const lines = ["setlocal", ...variables.map((each) => `set ${quote(each)}`), `${argv.map(quote).join(" ")} %*`];
		return lines.map((line) => `@${line}\r\n`).join("");
	}
	const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;
	const lines = [...variables.map((each) => `export ${quote(each)}`), `exec ${argv.map(quote).join(" ")} "$@"`];
	return `#!/bin/sh\n${lines.join("\n")}\n`;
}

/** Removes the Pi that setup installed, and says whether there was one. */
export function removePi(agentDir: string): boolean {
	const launcher = join(ownPiDir(agentDir), LAUNCHER);
	const installed = existsSync(launcher);
	if (isCopyOf(launcher, join(binDir(), LAUNCHER))) rmSync(join(binDir(), LAUNCHER));
	rmSync(ownPiDir(agentDir), { recursive: true, force: true });
	return installed;
}
