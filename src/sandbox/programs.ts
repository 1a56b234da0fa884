/** Finding system programs without trusting the folders that the model can write. */
import { delimiter, isAbsolute, join } from "node:path";
import { inspect, isWithin, tracePath } from "./paths.ts";

/**
 * Finds a program that is about to run outside the sandbox. The PATH often has folders of the project, such as
 * `node_modules/.bin`, so a program that a command could have put there or redirected is passed over.
 */
export function findSystemProgram(name: string, writable: readonly string[]): string | undefined {
	// With the whole disk writable there is no safe folder left to prefer.
	const roots = writable.filter((root) => root !== "/");
	return (process.env.PATH ?? "")
		.split(delimiter)
		.filter((folder) => isAbsolute(folder))
		.map((folder) => join(folder, name))
		.find((path) => {
			const { steps, real } = tracePath(path);
			const stats = inspect(real);
			const replaceable = steps.some((step) => roots.some((root) => isWithin(root, step.path)));
			// Windows has no execute bit.
			const isProgram = stats?.isFile() && (process.platform === "win32" || (stats.mode & 0o111) !== 0);
			return isProgram && !replaceable;
		});
}
