/** Finds TOML tools. Most users have none, and never load the parser. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../common/errors.ts";

const FOLDER = "codex-conversion-custom-tools";

/** The global files, then those of the project if it is trusted. */
export function findCustomTools(agentDir: string, trustedCwd?: string): { paths: string[]; problems: string[] } {
	const problems: string[] = [];
	const paths = [join(agentDir, FOLDER), ...(trustedCwd ? [join(trustedCwd, ".pi", FOLDER)] : [])].flatMap((dir) => {
		try {
			const names = statSync(dir, { throwIfNoEntry: false }) ? readdirSync(dir) : [];
			return names
				.filter((name) => /^[^.].*\.toml$/i.test(name))
				.sort()
				.map((name) => join(dir, name));
		} catch (error) {
			problems.push(`The custom tools in ${dir} cannot be read: ${errorMessage(error)}`);
			return [];
		}
	});
	return { paths, problems };
}
