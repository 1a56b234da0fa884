/** The copy of pi-codex that Pi loads, by whichever route it came. */
import { dirname, resolve } from "node:path";
import { readText } from "../common/files.ts";
import { realPath } from "../common/paths.ts";
import type { BuildInfo } from "../helper/builds.ts";
import { buildInfoOf } from "./build-info.ts";
import type { PiExtension } from "./extensions.ts";
import { isFile } from "./system.ts";

export interface ActiveBuild {
	extension: PiExtension;
	info: BuildInfo;
	/** The folder that holds the build's `extension/` and its helper. */
	dir: string;
}

/** The copies of pi-codex among these extensions. If there are several, only the first runs. */
export function findBuilds(extensions: PiExtension[]): ActiveBuild[] {
	return extensions.flatMap((extension) => {
		const entry = extension.entries.find((path) => path.endsWith("index.ts") && isFile(path));
		const info = entry && buildInfoOf(readText(entry));
		return info ? { extension, info, dir: resolve(dirname(realPath(entry)), info.dir) } : [];
	});
}
