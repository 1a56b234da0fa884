/** Plain JavaScript, because the npm package's command runs this on any Node, before anything is built. */
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";

/**
 * The npm package that holds Bun for a target such as `linux-arm64-musl`.
 * @param {string} target
 */
export function bunPackage(target) {
	return `@oven/bun-${target.replace("win32", "windows").replace("arm64", "aarch64")}`;
}

/**
 * A Bun that runs on this machine: the one installed with the package, else the one on PATH.
 * @param {string} packageDir
 * @returns {string | undefined}
 */
export function findBun(packageDir) {
	const host = `${process.platform}-${process.arch}`;
	const folders = createRequire(join(packageDir, "package.json")).resolve.paths(bunPackage(host)) ?? [];
	const packaged = [host, `${host}-musl`].flatMap((target) =>
		folders.map((folder) => join(folder, bunPackage(target), "bin", process.platform === "win32" ? "bun.exe" : "bun")),
	);
	return [...packaged, "bun"].find((bun) => spawnSync(bun, ["--version"]).status === 0);
}

/**
 * Without these, Bun runs the working directory's preload scripts and reads its `.env`.
 * @param {string} emptyConfig
 */
export function isolationFlags(emptyConfig) {
	return ["--no-env-file", "--no-install", `--config=${emptyConfig}`];
}
