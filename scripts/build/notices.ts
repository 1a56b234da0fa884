/** The licences of the libraries inside a binary. */
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ROOT } from "./extension.ts";

const BUN = `Bun ${Bun.version} (MIT), the runtime inside the binary
It links JavaScriptCore (LGPL-2.1) and other libraries, whose licences and sources it lists at
https://github.com/oven-sh/bun/blob/bun-v${Bun.version}/LICENSE.md
To relink, build pi-codex from its source with your own build of Bun.`;

/** The folders of the packages that these bundled files come from. */
export function packagesOf(inputs: Iterable<string>): string[] {
	const folders = [...inputs].map((path) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(path)?.[0]);
	return [...new Set(folders.flatMap((folder) => (folder ? resolve(ROOT, folder) : [])))].sort();
}

export function notices(packageDirs: string[]): string {
	const sections = packageDirs.map((dir) => {
		const { name, version, license } = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
		const files = readdirSync(dir).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
		const texts = files.map((file) => readFileSync(join(dir, file), "utf8").trim());
		return [`${name} ${version} (${license ?? "see its package"})`, ...texts].join("\n\n");
	});
	return `${["Third-party software in pi-codex", BUN, ...new Set(sections)].join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
