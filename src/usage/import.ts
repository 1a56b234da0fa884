/** Brings a ledger up to date with the session files. Running it again, or in two processes at once, changes nothing. */
import { statSync } from "node:fs";
import { within } from "../common/values.ts";
import { foldLiveRows } from "./fold.ts";
import { attempt, findJobs, nameOf } from "./jobs.ts";
import type { Ledger } from "./ledger.ts";
import { type Job, type Queue, type Scan, takeJobs } from "./scan.ts";
import type { Sources } from "./sources.ts";
import { checkClaims, noteClaims } from "./subagents.ts";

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
	const jobs = await findJobs(ledger, sources, problems);
	if (jobs.length > 0) await runJobs(ledger, jobs, await sources.codexProviders(), problems, options);
	if (options.signal?.aborted) return problems;
	await foldLiveRows(ledger);
	await checkClaims(ledger);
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

async function runJobs(
	ledger: Ledger,
	jobs: Job[],
	codexProviders: string[],
	problems: string[],
	{ onProgress, assist, signal }: ImportOptions,
): Promise<void> {
	const total = jobs.reduce((sum, { size, cursor }) => sum + Math.max(0, size - (cursor?.offset ?? 0)), 0);
	const { deliver, ready, unfinished } = parentsFirst(jobs);
	let done = 0;

	async function commit(): Promise<void> {
		const batch = ready.splice(0);
		await ledger.write(() => store(ledger, batch));
		for (const scan of batch) {
			if ("error" in scan) problems.push(`Could not read ${scan.path}: ${scan.error}`);
			else done += scan.bytes;
		}
		onProgress?.(done, total);
		await new Promise(setImmediate);
	}

	async function work(queue: Queue): Promise<void> {
		let due = performance.now() + BATCH_MS;
		for (const scan of takeJobs(queue)) {
			deliver(scan);
			if (performance.now() < due) continue;
			await commit();
			if (signal?.aborted) return;
			due = performance.now() + BATCH_MS;
		}
	}

	const queueOf = (some: Job[]) => ({ jobs: some, next: new Int32Array(new SharedArrayBuffer(4)), codexProviders });
	const queue = queueOf(jobs);
	const assisted = assist?.(queue, total, deliver).then(() => true);
	// After a failure, the other threads must not go on.
	await work(queue).finally(() => Atomics.store(queue.next, 0, jobs.length));
	if (signal?.aborted) return;
	while (assisted && !(await within(BATCH_MS, assisted))) await commit();
	// A thread that failed took its job with it.
	await work(queueOf(unfinished()));
	await commit();
}

/** Holds a fork back until its parent is through, so that a copied response stays with the session that made it. */
function parentsFirst(jobs: Job[]) {
	const ready: Scan[] = [];
	const finished = new Set<string>();
	const forksOf = new Map(jobs.map(({ path }): [string, Scan[]] => [nameOf(path), []]));

	function deliver(scan: Scan): void {
		const held = "cursor" in scan && forksOf.get(scan.cursor.parent ?? "");
		(held || ready).push(scan);
		if (held || ("last" in scan && !scan.last)) return;
		finished.add(scan.path);
		const forks = forksOf.get(nameOf(scan.path));
		forksOf.delete(nameOf(scan.path));
		forks?.forEach(deliver);
	}

	/** The jobs to do again. Nothing is held back from then on. */
	function unfinished(): Job[] {
		forksOf.clear();
		return jobs.filter(({ path }) => !finished.has(path));
	}

	return { deliver, ready, unfinished };
}

function store(ledger: Ledger, batch: Scan[]): void {
	const carriedTo = ledger.get<CarriedOver>(LEGACY)?.to ?? 0;
	for (const scan of batch) {
		if ("error" in scan) continue;
		const { path, stamp, rows, cursor, last } = scan;
		if (ledger.add(cursor.session, rows) < carriedTo) ledger.set(LEGACY, null);
		// Without its stamp, a file that was left half read counts as changed.
		ledger.run(
			"REPLACE INTO files VALUES (?, ?, ?, ?)",
			path,
			last ? stamp : "",
			cursor.damaged,
			JSON.stringify(cursor),
		);
	}
	const claims = batch.flatMap((scan) => ("error" in scan ? [] : scan.claims));
	noteClaims(ledger, claims);
}
