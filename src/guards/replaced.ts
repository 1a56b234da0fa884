/** Extensions that register their own `bash`, `read`, `edit` or `write`. Our tools would go around whatever those do. */
import { basename, dirname } from "node:path";
import type { SourceInfo } from "@earendil-works/pi-coding-agent";

const PI_TOOLS = ["bash", "powershell", "read", "edit", "write"];
/** Pi itself, and a program that embeds Pi and has chosen to load us. */
const HOST_SOURCES = ["builtin", "sdk"];

export interface Replacement {
	extension: string;
	tools: string[];
}

export function findReplacements(tools: { name: string; sourceInfo: SourceInfo }[]): Replacement[] {
	const replaced = tools.filter(({ name, sourceInfo }) => PI_TOOLS.includes(name) && !isHost(sourceInfo));
	const byExtension = Map.groupBy(replaced, ({ sourceInfo }) => extensionName(sourceInfo));
	return [...byExtension].map(([extension, own]) => ({ extension, tools: own.map(({ name }) => name) }));
}

export const isHost = ({ source }: SourceInfo) => HOST_SOURCES.includes(source);

/** What a user calls an extension, in lower case: its npm package, else its file or folder. It outlasts upgrades. */
export function extensionName({ source, path, origin, baseDir }: SourceInfo): string {
	const npmName = /^npm:(@?[^@]+)/.exec(source)?.[1];
	const file = basename(path).replace(/\.[cm]?[jt]s$/, "");
	const folder = origin === "package" && baseDir ? baseDir : dirname(path).replace(/[\\/](src|dist)$/, "");
	return (npmName ?? (file === "index" ? basename(folder) : file)).toLowerCase();
}
