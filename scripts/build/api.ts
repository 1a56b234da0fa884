/** Builds the public subpaths, `pi-codex/<name>`, as JavaScript and as declarations. */
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./extension.ts";

const SOURCE = join(ROOT, "src", "api");
const INTERNAL = ["handshake.ts"];

/** Writes `<buildDir>/api/`. Each subpath is one file that imports nothing of ours. */
export async function buildApi(buildDir: string): Promise<void> {
	const outdir = join(buildDir, "api");
	rmSync(outdir, { recursive: true, force: true });
	const names = readdirSync(SOURCE).filter((name) => name.endsWith(".ts") && !INTERNAL.includes(name));
	await Bun.build({
		entrypoints: names.map((name) => join(SOURCE, name)),
		outdir,
		target: "node",
		external: ["@earendil-works/*", "typebox"],
	});
}

/** Writes `<buildDir>/types/`. It needs the development dependencies. */
export async function buildTypes(buildDir: string): Promise<void> {
	const outDir = join(buildDir, "types");
	rmSync(outDir, { recursive: true, force: true });
	await Bun.$`${process.execPath} x tsc -p scripts/build/tsconfig.api.json --outDir ${outDir}`.cwd(ROOT);
}
