/** The licences of the libraries inside a binary. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ancestors } from "../../src/common/paths.ts";
import { ROOT } from "./extension.ts";

const BUN = `Bun ${Bun.version} (MIT), the runtime inside the binary
It links JavaScriptCore (LGPL-2.1) and other libraries, whose licences and sources it lists at
https://github.com/oven-sh/bun/blob/bun-v${Bun.version}/LICENSE.md
To relink, build pi-codex from its source with your own build of Bun.`;

const manifest = (dir: string) => JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));

/** The folders of everything that the product depends on at run time, as far as it is installed. */
function dependencyDirs(): string[] {
	const dirs = new Set([ROOT]);
	for (const dir of dirs) {
		const { dependencies, optionalDependencies } = manifest(dir);
		for (const name of Object.keys({ ...dependencies, ...optionalDependencies })) {
			const found = ancestors(dir)
				.map((parent) => join(parent, "node_modules", name))
				.find(existsSync);
			if (found && !name.startsWith("@oven/")) dirs.add(found);
		}
	}
	return [...dirs].slice(1).sort();
}

export function notices(): string {
	const sections = dependencyDirs().map((dir) => {
		const { name, version, license } = manifest(dir);
		const files = readdirSync(dir).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
		const texts = files.map((file) => readFileSync(join(dir, file), "utf8").trim());
		return [`${name} ${version} (${license ?? "see its package"})`, ...texts].join("\n\n");
	});
	return `${["Third-party software in pi-codex", BUN, ...new Set(sections)].join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
