/** Finds the session files that hold something which the ledger has not read yet. */
import { readdirSync, realpathSync, statSync } from "node:fs";
import { sep } from "node:path";
import { errorMessage } from "../../common/errors.ts";
import { ifPresent } from "../../common/files.ts";
import { plural } from "../../common/text.ts";
import type { Ledger } from "../ledger.ts";
import { isCompressed, readAsText, SESSION_FILE_ENDING, withContent } from "./file-content.ts";
import { READER_VERSION } from "./reader.ts";
import { hasOnlyGrown, type SessionFile } from "./scan-files.ts";
import type { Sources } from "./sources.ts";

/** Pi may have been pointed at a home folder. The search of such a folder ends after this many subfolders. */
const MOST_SHARED_SUBFOLDERS = 10_000;
const NEVER_HOLDS_SESSIONS = new Set(["node_modules", ".git"]);
const HEADER_BYTES = 4096;

/** Quicker than `basename`, for paths that we have joined ourselves. */
export const fileName = (path: string) => path.slice(path.lastIndexOf(sep) + 1);

/** Runs `read`, and adds its failure to `problems`. A file that has just been deleted is no problem. */
export function tryReading<T>(path: string, problems: string[], read: () => T): T | undefined {
	try {
		return ifPresent(read);
	} catch (error) {
		problems.push(`Could not read ${path}: ${errorMessage(error)}`);
		return undefined;
	}
}

/**
 * The new and changed files, sorted by name. Both apps name a file by its start time, so that puts parents before their
 * forks, and rows in the order that is fastest to store.
 */
export async function findChangedFiles(ledger: Ledger, sources: Sources, problems: string[]): Promise<SessionFile[]> {
	const known = ledger.all<{ path: string; stamp: string | null }>(
		"SELECT path, iif(json_extract(cursor, '$.readerVersion') = ?, stamp, NULL) AS stamp FROM files",
		READER_VERSION,
	);
	// A file has no stamp here if another version of the reader read it. It is then read from its top.
	const stamps = new Map(known.map(({ path, stamp }) => [path, stamp]));
	const files = listFiles(sources, stamps, problems);
	let changed = files
		.filter(({ path, stamp }) => stamps.get(path) !== stamp)
		.map((file) =>
			typeof stamps.get(file.path) === "string" ? { ...file, cursor: cursorOf(ledger, file.path) } : file,
		);
	const someAreGone = () => files.filter(({ path }) => stamps.get(path) != null).length < stamps.size;
	const someAreRewritten = () => !changed.every((file) => tryReading(file.path, [], () => hasOnlyGrown(file)));
	if (sources.forgetsDeleted && (someAreGone() || someAreRewritten())) {
		await ledger.write(() => ledger.clear());
		changed = files;
	}
	return changed.sort((a, b) => (fileName(a.path) < fileName(b.path) ? -1 : 1));
}

function listFiles(sources: Sources, known: Map<string, unknown>, problems: string[]): SessionFile[] {
	const files: SessionFile[] = [];
	const visited = new Set<string>();

	/** Lists the files of one folder, and returns its subfolders. */
	function list(dir: string, isSession?: (path: string) => boolean): string[] {
		if (visited.has(dir)) return [];
		visited.add(dir);
		const subfolders: string[] = [];
		for (const entry of readdirSync(dir, { withFileTypes: true })) {
			const path = dir + sep + entry.name;
			tryReading(path, problems, () => {
				if (SESSION_FILE_ENDING.test(entry.name)) {
					const stats = statSync(path);
					if (stats.isFile() && (!isSession || isSession(path)))
						files.push({ path, size: stats.size, stamp: `${stats.size} ${stats.mtimeMs}` });
				} else if (entry.isDirectory()) subfolders.push(path);
				else if (entry.isSymbolicLink() && statSync(path).isDirectory()) subfolders.push(realpathSync(path));
			});
		}
		return subfolders;
	}

	/** Level by level, so that a search which ends early has seen the likeliest places. */
	function search(root: string, isShared: boolean): void {
		const isSession = isShared ? (path: string) => known.has(path) || hasPiHeader(path) : undefined;
		const folders = tryReading(root, problems, () => list(realpathSync(root))) ?? [];
		for (const [index, dir] of folders.entries()) {
			if (isShared && index === MOST_SHARED_SUBFOLDERS) {
				problems.push(`Only the first ${plural(index, "subfolder")} of ${root} were searched for sessions.`);
				return;
			}
			if (isShared && NEVER_HOLDS_SESSIONS.has(fileName(dir))) continue;
			for (const subfolder of tryReading(dir, problems, () => list(dir, isSession)) ?? []) folders.push(subfolder);
		}
	}

	for (const root of sources.folders) search(root, false);
	for (const root of sources.sharedFolders ?? []) search(root, true);
	return files;
}

function hasPiHeader(path: string): boolean {
	// A folder of the user's may hold large compressed logs, which are not worth unpacking: Pi compresses no session.
	if (isCompressed(path)) return false;
	const header = withContent(path, (content) => readAsText(content, 0, HEADER_BYTES));
	return /^\s*[^\r\n]*"type"\s*:\s*"session"/.test(header);
}

function cursorOf(ledger: Ledger, path: string): SessionFile["cursor"] {
	const [found] = ledger.all<{ cursor: string }>("SELECT cursor FROM files WHERE path = ?", path);
	const cursor = found && JSON.parse(found.cursor);
	// An older pi-codex may have written it since the stamps were read.
	return cursor?.readerVersion === READER_VERSION ? cursor : undefined;
}
