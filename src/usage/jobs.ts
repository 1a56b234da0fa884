/** Finds the session files that hold something which the ledger has not read yet. */
import { readdirSync, realpathSync, statSync } from "node:fs";
import { sep } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import type { Ledger } from "./ledger.ts";
import { hasOnlyGrown, type Job } from "./scan.ts";
import type { Sources } from "./sources.ts";

export const nameOf = (path: string) => path.slice(path.lastIndexOf(sep) + 1);

/** A file that cannot be read is a problem to report, and one that has just gone is none. */
export function attempt<T>(path: string, problems: string[], read: () => T): T | undefined {
	try {
		return ifPresent(read);
	} catch (error) {
		problems.push(`Could not read ${path}: ${errorMessage(error)}`);
		return undefined;
	}
}

/** Pi names a file by its start, so parents come before forks, and rows in the order that is fastest to store. */
export async function findJobs(ledger: Ledger, sources: Sources, problems: string[]): Promise<Job[]> {
	const files = listFiles(sources, problems);
	const known = ledger.all<{ path: string; stamp: string }>("SELECT path, stamp FROM files");
	const stamps = new Map(known.map(({ path, stamp }) => [path, stamp]));
	let jobs = files
		.filter(({ path, stamp }) => stamps.get(path) !== stamp)
		.map((job) => (stamps.has(job.path) ? { ...job, cursor: cursorOf(ledger, job.path) } : job));
	const someAreGone = () => files.filter(({ path }) => stamps.has(path)).length < stamps.size;
	if (sources.mirror && (someAreGone() || !jobs.every((job) => attempt(job.path, [], () => hasOnlyGrown(job))))) {
		await ledger.write(() => ledger.clear());
		jobs = files;
	}
	return jobs.sort((a, b) => (nameOf(a.path) < nameOf(b.path) ? -1 : 1));
}

function listFiles({ trees, folders }: Sources, problems: string[]): Job[] {
	const files: Job[] = [];
	const visited = new Set<string>();

	function walk(dir: string, deep: boolean): void {
		if (visited.has(dir)) return;
		visited.add(dir);
		for (const entry of readdirSync(dir, { withFileTypes: true })) {
			const path = dir + sep + entry.name;
			attempt(path, problems, () => {
				if (entry.name.toLowerCase().endsWith(".jsonl")) {
					const stats = statSync(path);
					if (stats.isFile()) files.push({ path, size: stats.size, stamp: `${stats.size} ${stats.mtimeMs}` });
				} else if (deep && !entry.isFile()) walk(entry.isDirectory() ? path : realpathSync(path), deep);
			});
		}
	}

	for (const dir of [...trees, ...folders]) attempt(dir, problems, () => walk(realpathSync(dir), trees.includes(dir)));
	return files;
}

function cursorOf(ledger: Ledger, path: string): Job["cursor"] {
	const [found] = ledger.all<{ cursor: string }>("SELECT cursor FROM files WHERE path = ?", path);
	return found && JSON.parse(found.cursor);
}
