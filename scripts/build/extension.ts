/** Builds the extension: a small TypeScript entry, a core that loads natively, and chunks that load on first use. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { BunPlugin } from "bun";
import { OLDEST_PI } from "../../src/common/version.ts";

export const ROOT = join(import.meta.dir, "..", "..");

/** Points imports of Pi's modules at the copies that the entry lends, so that no second Pi is ever loaded. */
const lentModules: BunPlugin = {
	name: "lent-modules",
	setup(build) {
		build.onResolve({ filter: /^(@earendil-works\/pi-(ai(\/compat)?|coding-agent|tui)|typebox)$/ }, ({ path }) => ({
			path: path.replace(/^@earendil-works\/|\/compat$/g, ""),
			namespace: "lent",
		}));
		build.onLoad({ filter: /./, namespace: "lent" }, ({ path }) => ({
			contents: `module.exports = globalThis[Symbol.for("pi-codex.modules")][${JSON.stringify(path)}];`,
			loader: "js",
		}));
	},
};

/** Writes `<buildDir>/extension/`. */
export async function buildExtension(buildDir: string): Promise<string> {
	const outdir = join(buildDir, "extension");
	rmSync(outdir, { recursive: true, force: true });
	const { outputs } = await Bun.build({
		entrypoints: [join(ROOT, "extension", "core.ts")],
		outdir,
		target: "node",
		format: "esm",
		splitting: true,
		minify: { syntax: true, whitespace: true },
		naming: { entry: "core-[hash].mjs", chunk: "chunk-[hash].mjs" },
		plugins: [lentModules],
	});
	const core = basename(outputs.find(({ path }) => basename(path).startsWith("core-"))?.path ?? "");
	const entry = readFileSync(join(ROOT, "extension", "entry.ts"), "utf8");
	const filled = `const BUILD = ${JSON.stringify({ core, oldestPi: OLDEST_PI })};`;
	writeFileSync(join(outdir, "index.ts"), entry.replace(/^declare const BUILD.*$/m, filled));
	return outdir;
}
