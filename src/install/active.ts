/** The copy of pi-codex that Pi loads, by whichever route it came. */
import { dirname, resolve } from "node:path";
import { readText } from "../common/files.ts";
import type { BuildInfo } from "../helper/builds.ts";
import { buildInfoOf } from "./entry.ts";
import type { PiExtension } from "./extensions.ts";
import { isFile, realPath } from "./system.ts";

export interface ActiveBuild {
	extension: PiExtension;
	info: BuildInfo;
	dir: string;
}

/** Of several, only the first runs. */
export function findBuilds(extensions: PiExtension[]): ActiveBuild[] {
	return extensions.flatMap((extension) => {
		const entry = extension.entries.find((path) => path.endsWith("index.ts") && isFile(path));
		const info = entry && buildInfoOf(readText(entry));
		return info ? { extension, info, dir: resolve(dirname(realPath(entry)), info.dir) } : [];
	});
}
