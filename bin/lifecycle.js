/** The package's `prepack` and `postinstall` scripts. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { build, ROOT } from "./package.js";
import { unlinkPi } from "./pi-links.js";

/** Such a checkout is built by `bun run build`. */
const forDevelopment = existsSync(join(ROOT, "node_modules", "@biomejs", "biome"));

if (process.argv[2] === "prepack") process.exitCode = build("--pack") ? 0 : 1;
else if (forDevelopment) unlinkPi();
// Where no binary can be built, the packed extension still has pipes and patches.
else process.exitCode = build() || existsSync(join(ROOT, "dist", "extension", "index.ts")) ? 0 : 1;
