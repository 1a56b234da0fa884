/** The part of `bun run lint` that Biome has no rules for. */
import { readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { findBreaches } from "./boundaries.ts";

const root = join(import.meta.dir, "..", "..");
const paths = [...new Bun.Glob("{src,extension,cli,native}/**/*.{ts,tsx}").scanSync(root)].sort();
const breaches = findBreaches(
	paths.map((path) => ({ path: path.replaceAll(sep, "/"), text: readFileSync(join(root, path), "utf8") })),
);
for (const breach of breaches) console.error(breach);
process.exitCode = breaches.length > 0 ? 1 : 0;
