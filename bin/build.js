/** The package's `prepack` and `postinstall` scripts. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { build, ROOT } from "./package.js";

if (process.argv[2] === "prepack") process.exitCode = build("--pack") ? 0 : 1;
// A checkout with the development dependencies is built by `bun run build`.
else if (!existsSync(join(ROOT, "node_modules", "@biomejs", "biome"))) {
	// Where no binary can be built, the packed extension still has pipes and patches.
	process.exitCode = build() || existsSync(join(ROOT, "dist", "extension", "index.ts")) ? 0 : 1;
}
