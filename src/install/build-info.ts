/** The line of the extension's entry that says which build it loads. */
import type { BuildInfo } from "../helper/builds.ts";

export function withBuildInfo(entry: string, info: BuildInfo): string {
	return entry.replace(/^(declare )?const BUILD\b.*$/m, () => `const BUILD: BuildInfo = ${JSON.stringify(info)};`);
}

/** Reads the line back. Returns undefined for a file that is not our entry. */
export function buildInfoOf(entry = ""): BuildInfo | undefined {
	const json = /^const BUILD: BuildInfo = (\{.*\});\r?$/m.exec(entry)?.[1];
	try {
		return JSON.parse(json ?? "");
	} catch {
		return undefined;
	}
}
