/** Builds the files that are the same on every system, which the binary carries. */
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join, sep } from "node:path";
import { gzipSync } from "node:zlib";
import type { BuildInfo } from "../../src/helper/builds.ts";
import { buildInfoOf } from "../../src/install/build-info.ts";
import { type Payload, UNINSTALL_SCRIPT } from "../../src/install/payload.ts";
import { buildApi } from "./api.ts";
import { buildExtension, ROOT } from "./extension.ts";

const MANUAL = ["CHANGELOG.md", "docs/*.md"];

export async function buildPayload(buildDir: string, route: BuildInfo["route"]): Promise<Payload> {
	const [extension] = await Promise.all([
		buildExtension(buildDir, route),
		buildApi(buildDir),
		buildUninstallScript(buildDir),
	]);
	rmSync(join(buildDir, "docs"), { recursive: true, force: true });
	for (const path of scan(ROOT, MANUAL)) cpSync(join(ROOT, path), join(buildDir, path));

	const paths = scan(buildDir, [...MANUAL, UNINSTALL_SCRIPT, "api/*", "extension/*"]);
	const pack = (path: string) => gzipSync(readFileSync(join(buildDir, path))).toString("base64");
	return {
		info: buildInfoOf(readFileSync(join(extension, "index.ts"), "utf8")) as BuildInfo,
		files: Object.fromEntries(paths.map((path) => [path, pack(path)])),
	};
}

function buildUninstallScript(outdir: string): Promise<unknown> {
	const entrypoints = [join(ROOT, "cli", "setup", "without-binary.ts")];
	return Bun.build({ entrypoints, outdir, naming: UNINSTALL_SCRIPT, target: "node", minify: true });
}

function scan(dir: string, patterns: string[]): string[] {
	return patterns
		.flatMap((pattern) => [...new Bun.Glob(pattern).scanSync(dir)])
		.map((path) => path.replaceAll(sep, "/"));
}
