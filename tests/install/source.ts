import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/index.ts";

/** The programs of a machine that has Node and npm, of whatever version this one has. */
export const NPM = Object.fromEntries(["node", "npm", "npx"].map((name) => [name, Bun.which(name)]));

/** Copies what a clone of this working tree would hold. */
export async function copySource(to) {
	const listed = await Bun.$`git ls-files -z --cached --others --exclude-standard`.cwd(ROOT).text();
	for (const path of listed.split("\0")) {
		if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(to, path));
	}
	return to;
}
