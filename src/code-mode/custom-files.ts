/** Finds the files of TOML tools. It stands apart from reading them, so that a user with none never loads the parser. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { PROJECT_FILES } from "../config/consent.ts";

const FOLDER = PROJECT_FILES.customTools.name;

/** The global files, then those of the project if the user has allowed them. */
export function findCustomTools(agentDir: string, allowedProject?: string): { paths: string[]; problems: string[] } {
	const problems: string[] = [];
	const paths = [join(agentDir, FOLDER), ...(allowedProject ? [join(allowedProject, ".pi", FOLDER)] : [])].flatMap(
		(dir) => {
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
		},
	);
	return { paths, problems };
}
