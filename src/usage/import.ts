/** Brings a ledger up to date with the session files. Running it again, or in two processes at once, changes nothing. */
import { readdirSync, realpathSync, statSync } from "node:fs";
import { basename, sep } from "node:path";
import { errorMessage } from "../common/errors.ts";
import { ifPresent } from "../common/files.ts";
import { foldLiveRows } from "./fold.ts";
import type { Ledger } from "./ledger.ts";
import { type Cursor, type Job, type Queue, type Scan, takeJobs, wasRewritten } from "./scan.ts";
import type { Sources } from "./sources.ts";

export interface ImportOptions {
	/** Bytes read so far, and in all. */
	onProgress?(done: number, total: number): void;
	/** Sets other threads to work on the queue. Resolves when they have stopped. */
	assist?(queue: Queue, bytes: number, deliver: (scan: Scan) => void): Promise<void>;
	signal?: AbortSignal;
}

/** Which version of `codex-usage.json` the ledger holds, and the end of the time that it covers. */
type CarriedOver = { modified: number; to: number } | null;
const LEGACY = "legacy";

/** Between commits, which also let other writers and Pi's event loop in. */
const BATCH_MS = 20;

/** Resolves to what could not be read. */
export async function importSessions(ledger: Ledger, sources: Sources, options: ImportOptions = {}): Promise<string[]> {
	const problems: string[] = [];
	const files = listFiles(sources, problems);
	if (sources.mirror && hasLostEntries(ledger, files)) await ledger.write(() => ledger.clear());
	const jobs = changedFiles(ledger, files);
	if (jobs.length > 0) await runJobs(ledger, jobs, await sources.codexProviders(), problems, options);
	if (options.signal?.aborted) return problems;
	await foldLiveRows(ledger);
	if (sources.legacyFile) await importLegacy(ledger, sources.legacyFile, problems);
	return problems;
}

/** Runs again when the file changes, or when sessions from the time that it covers turn up. */
async function importLegacy(ledger: Ledger, path: string, problems: string[]): Promise<void> {
	const modified = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
	if (!modified || ledger.get<CarriedOver>(LEGACY)?.modified === modified) return;
	const { carryOver, readLegacyFile } = await import("./legacy.ts");
	const file = attempt(path, problems, () => readLegacyFile(path, modified));
	if (!file) return;
	await ledger.write(() => {
		carryOver(ledger, file);
		ledger.set(LEGACY, { modified, to: file.to });
	});
}

function attempt<T>(path: string, problems: string[], read: () => T): T | undefined {
	try {
		return ifPresent(read);
	} catch (error) {
		problems.push(`Could not read ${path}: ${errorMessage(error)}`);
		return undefined;
	}
}

async function runJobs(
	ledger: Ledger,
	jobs: Job[],
	codexProviders: string[],
	problems: string[],
	{ onProgress, assist, signal }: ImportOptions,
): Promise<void> {
	const bytesOf = ({ size, cursor }: Job) => Math.max(0, size - (cursor?.offset ?? 0));
	const total = jobs.reduce((sum, job) => sum + bytesOf(job), 0);
	const ready: Extract<Scan, { rows: unknown }>[] = [];
	/** Forks wait for their parents, so that a copied response stays with the session that made it. */
	const forks: typeof ready = [];
	const passed = new Set<string>();
	const waiting = new Map(jobs.map((job) => [job.path, job]));
	let done = 0;

	function deliver(scan: Scan): void {
		waiting.delete(scan.job.path);
		done += bytesOf(scan.job);
		if ("error" in scan) problems.push(`Could not read ${scan.job.path}: ${scan.error}`);
		else if (scan.cursor.fork && !passed.has(scan.cursor.fork.parent)) forks.push(scan);
		else {
			passed.add(basename(scan.job.path));
			ready.push(scan);
		}
	}

	async function commit(): Promise<void> {
		const batch = ready.splice(0);
		await ledger.write(() => {
			const carried = ledger.get<CarriedOver>(LEGACY);
			for (const { job, rows, cursor } of batch) {
				if (ledger.add(cursor.session, rows) < (carried?.to ?? 0)) ledger.set(LEGACY, null);
				ledger.run(
					"REPLACE INTO files VALUES (?, ?, ?, ?)",
					job.path,
					job.stamp,
					cursor.damaged,
					JSON.stringify(cursor),
				);
			}
		});
		onProgress?.(done, total);
		await new Promise(setImmediate);
	}

	const queueOf = (some: Job[]) => ({ jobs: some, next: new Int32Array(new SharedArrayBuffer(4)), codexProviders });
	const queue = queueOf(jobs);
	const assistance = assist?.(queue, total, deliver);
	let due = performance.now() + BATCH_MS;
	for (const scan of takeJobs(queue)) {
		deliver(scan);
		if (performance.now() < due) continue;
		await commit();
		if (signal?.aborted) return;
		due = performance.now() + BATCH_MS;
	}
	await assistance;
	// A thread that failed took its job with it.
	for (const scan of takeJobs(queueOf([...waiting.values()]))) deliver(scan);
	for (const fork of forks.sort((a, b) => (a.cursor.fork?.at ?? 0) - (b.cursor.fork?.at ?? 0))) ready.push(fork);
	await commit();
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

function changedFiles(ledger: Ledger, files: Job[]): Job[] {
	const known = ledger.all<{ path: string; stamp: string }>("SELECT path, stamp FROM files");
	const stamps = new Map(known.map(({ path, stamp }) => [path, stamp]));
	const changed = files.filter(({ path, stamp }) => stamps.get(path) !== stamp);
	for (const job of changed) if (stamps.has(job.path)) job.cursor = cursorOf(ledger, job.path);
	// Pi names a file by its start, and rows go in fastest in order of time.
	const name = ({ path }: Job) => path.slice(path.lastIndexOf(sep));
	return changed.sort((a, b) => (name(a) < name(b) ? -1 : 1));
}

function cursorOf(ledger: Ledger, path: string): Cursor | undefined {
	const [found] = ledger.all<{ cursor: string }>("SELECT cursor FROM files WHERE path = ?", path);
	return found && JSON.parse(found.cursor);
}

/** Whether a file that was read before is gone, or has changed other than by growing. */
function hasLostEntries(ledger: Ledger, files: Job[]): boolean {
	const present = new Set(files.map(({ path }) => path));
	const known = ledger.all<{ path: string }>("SELECT path FROM files");
	return known.some(({ path }) => !present.has(path)) || changedFiles(ledger, files).some(wasRewritten);
}
