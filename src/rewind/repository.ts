/** The little that rewind wants from the user's own repository. It is read from plain files, without running git. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const MAX_READ_BYTES = 32 * 2 ** 20;

export interface Repository {
	root: string;
	/** Holds `HEAD` and the index. */
	gitDir: string;
	/** Holds the refs and `info/exclude`. It differs from `gitDir` in a linked work tree. */
	commonDir: string;
}

/** Empty for anything but a regular file of a sane size, since the model may have put a pipe in its place. */
export function readPlainFile(path: string): string {
	try {
		const stats = statSync(path);
		return stats.isFile() && stats.size <= MAX_READ_BYTES ? readFileSync(path, "utf8") : "";
	} catch {
		return "";
	}
}

export function findRepository(folder: string): Repository | undefined {
	const dotGit = join(folder, ".git");
	if (!existsSync(dotGit)) return dirname(folder) === folder ? undefined : findRepository(dirname(folder));
	const gitDir = resolve(folder, /^gitdir: (.*)/.exec(readPlainFile(dotGit))?.[1] ?? ".git");
	return { root: folder, gitDir, commonDir: resolve(gitDir, readPlainFile(join(gitDir, "commondir")).trim()) };
}

/** Text that changes whenever `HEAD` moves to another branch or commit. */
export function describeHead(folder: string): string {
	const repository = findRepository(folder);
	if (!repository) return "";
	const { gitDir, commonDir } = repository;
	const head = readPlainFile(join(gitDir, "HEAD")).trim();
	const branch = /^ref: (.*)/.exec(head)?.[1];
	if (!branch) return head;
	const packed = () =>
		readPlainFile(join(commonDir, "packed-refs"))
			.split("\n")
			.find((line) => line.endsWith(` ${branch}`))
			?.split(" ")[0];
	return `${head} ${readPlainFile(join(commonDir, branch)).trim() || packed() || describeTables(commonDir)}`;
}

/** A text for each entry of the stash, which is no longer among them once that entry has been popped or dropped. */
export function stashEntries(folder: string): string[] {
	const commonDir = findRepository(folder)?.commonDir;
	if (!commonDir) return [];
	const log = readPlainFile(join(commonDir, "logs", "refs", "stash")).split("\n");
	return [...log.map((line) => line.split(" ")[1] ?? ""), describeTables(commonDir)].filter(Boolean);
}

/** A repository in the reftable format has no file for each ref or log. Its list of tables changes with any ref. */
function describeTables(commonDir: string): string {
	return readPlainFile(join(commonDir, "reftable", "tables.list"));
}
