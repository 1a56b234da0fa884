/** Builds the extension: a small TypeScript entry, a core that loads natively, and chunks that load on first use. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { BunPlugin } from "bun";
import { OLDEST_PI_FOR_CORE_TOOLS, VERSION } from "../../src/common/version.ts";
import type { BuildInfo } from "../../src/helper/builds.ts";
import { withBuildInfo } from "../../src/install/build-info.ts";

export const ROOT = join(import.meta.dir, "..", "..");

/** Redirects imports of Pi's modules to the global that the entry fills, so that no second Pi is ever loaded. */
const piModulesFromEntry: BunPlugin = {
	name: "pi-modules-from-entry",
	setup(build) {
		build.onResolve({ filter: /^(@earendil-works\/pi-(ai(\/compat)?|coding-agent|tui)|typebox)$/ }, ({ path }) => ({
			path: path.replace(/^@earendil-works\/|\/compat$/g, ""),
			namespace: "from-entry",
		}));
		build.onLoad({ filter: /./, namespace: "from-entry" }, ({ path }) => ({
			contents: `module.exports = globalThis[Symbol.for("pi-codex.modules")][${JSON.stringify(path)}];`,
			loader: "js",
		}));
	},
};

/** The version and a hash of the source. The core's hashed name is included, so that a library's upgrade counts too. */
function buildId(core: string): string {
	const hash = new Bun.CryptoHasher("sha256").update(core);
	const sources = new Bun.Glob("{cli,docs,extension,native,scripts,src}/**").scanSync(ROOT);
	for (const path of ["package.json", ...sources].sort()) hash.update(path).update(readFileSync(join(ROOT, path)));
	return `${VERSION}-${hash.digest("hex").slice(0, 10)}`;
}

/** Writes `<buildDir>/extension/`. */
export async function buildExtension(buildDir: string, route: BuildInfo["route"] = "checkout"): Promise<string> {
	const outdir = join(buildDir, "extension");
	rmSync(outdir, { recursive: true, force: true });
	const bundle = async (...path: string[]) => {
		const { outputs } = await Bun.build({
			entrypoints: [join(ROOT, ...path)],
			outdir,
			target: "node",
			format: "esm",
			splitting: true,
			minify: { syntax: true, whitespace: true },
			naming: { entry: "[name]-[hash].mjs", chunk: "chunk-[hash].mjs" },
			plugins: [piModulesFromEntry],
		});
		const prefix = `${basename(join(...path), ".ts")}-`;
		return outputs.map((output) => basename(output.path)).find((name) => name.startsWith(prefix)) ?? "";
	};
	const [core, builds] = await Promise.all([bundle("extension", "core.ts"), bundle("src", "helper", "builds.ts")]);
	const entry = readFileSync(join(ROOT, "extension", "pi-compat", "entry.ts"), "utf8");
	const info = { id: buildId(core), route, dir: "..", oldestPi: OLDEST_PI_FOR_CORE_TOOLS, core, builds };
	writeFileSync(join(outdir, "index.ts"), withBuildInfo(entry, info));
	return outdir;
}
