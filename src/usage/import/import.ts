/**
 * Brings a ledger up to date with one app's session files. Running it again, or in two processes at once, changes
 * nothing, because a response that is in the ledger already is never added twice.
 *
 * Flow: find the changed files, scan them piece by piece on one or more threads, and commit rows together with each
 * file's new cursor. For Pi, three passes then take out what would count twice.
 *
 * - `sources.ts`: where each app keeps its files. `find-files.ts`: which of them have changed.
 * - `scan-files.ts`: opens a file (`file-content.ts`) and feeds its lines (`lines.ts`) to a reader (`reader.ts`).
 * - `pi-session.ts`, with `pi-scanner.ts` and `lineages.ts`: the reader for Pi.
 * - `codex-session.ts`, with `codex-scanner.ts` and `codex-prices.ts`: the reader for Codex CLI.
 * - `byte-match.ts` and `line-cursor.ts`: how the scanners step through bytes.
 * - `merge-live-rows.ts`, `subagents.ts` and `legacy.ts`: the three passes.
 */
import { statSync } from "node:fs";
import { within } from "../../common/values.ts";
import type { Ledger } from "../ledger.ts";
import { updatePrices } from "./codex-prices.ts";
import { fileName, findChangedFiles, tryReading } from "./find-files.ts";
import { mergeLiveRows } from "./merge-live-rows.ts";
import { type FileFormat, type FileQueue, type ScanResult, type SessionFile, scanFiles } from "./scan-files.ts";
import type { Sources } from "./sources.ts";
import { dropRepeatedSubagentReports, rememberSubagentReports } from "./subagents.ts";

export interface ImportOptions {
	/** Bytes read so far, and in all. */
	onProgress?(done: number, total: number): void;
	/** Sets other threads to work on the queue, which holds `bytes` to read. Resolves when they have stopped. */
	startWorkers?(queue: FileQueue, bytes: number, deliver: (result: ScanResult) => void): Promise<void>;
	signal?: AbortSignal;
}

/** Which version of `codex-usage.json` the ledger holds, and the end of the time that it covers. */
type LegacyImport = { modified: number; to: number } | null;
const LEGACY = "legacy";

/** How long scanning goes on before a commit. Each commit also lets other writers and Pi's event loop in. */
const BATCH_MS = 20;

/** Resolves to a warning for each file or folder that could not be read. */
export async function importSessions(ledger: Ledger, sources: Sources, options: ImportOptions = {}): Promise<string[]> {
	const problems: string[] = [];
	const files = await findChangedFiles(ledger, sources, problems);
	if (sources.app === "codex") {
		const prices = await updatePrices(ledger, sources.catalogPrices);
		if (files.length > 0) await importFiles(ledger, files, { app: "codex", prices }, problems, options);
		return problems;
	}
	if (files.length > 0) {
		await importFiles(ledger, files, { app: "pi", codexProviders: await sources.codexProviders() }, problems, options);
	}
	if (options.signal?.aborted) return problems;
	await mergeLiveRows(ledger);
	await dropRepeatedSubagentReports(ledger);
	if (sources.legacyFile) await importLegacyFile(ledger, sources.legacyFile, problems);
	return problems;
}

/** Runs again when the file changes, or when sessions from the time that it covers turn up. */
async function importLegacyFile(ledger: Ledger, path: string, problems: string[]): Promise<void> {
	const modified = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
	if (!modified || ledger.get<LegacyImport>(LEGACY)?.modified === modified) return;
	const { addLegacyUsage, readLegacyFile } = await import("./legacy.ts");
	const file = tryReading(path, problems, () => readLegacyFile(path, modified));
	if (!file) return;
	await ledger.write(() => {
		addLegacyUsage(ledger, file);
		ledger.set(LEGACY, { modified, to: file.to });
	});
}

async function importFiles(
	ledger: Ledger,
	files: SessionFile[],
	format: FileFormat,
	problems: string[],
	{ onProgress, startWorkers, signal }: ImportOptions,
): Promise<void> {
	const total = files.reduce((sum, { size, cursor }) => sum + Math.max(0, size - (cursor?.offset ?? 0)), 0);
	const { deliver, ready, unfinished } = orderParentsFirst(files);
	let done = 0;

	async function commit(): Promise<void> {
		const batch = ready.splice(0);
		await ledger.write(() => storeResults(ledger, batch));
		for (const result of batch) {
			if ("error" in result) problems.push(`Could not read ${result.path}: ${result.error}`);
			else done += result.bytes;
		}
		onProgress?.(done, total);
		await new Promise(setImmediate);
	}

	async function scanOnThisThread(queue: FileQueue): Promise<void> {
		let commitAt = performance.now() + BATCH_MS;
		for (const result of scanFiles(queue)) {
			deliver(result);
			if (performance.now() < commitAt) continue;
			await commit();
			if (signal?.aborted) return;
			commitAt = performance.now() + BATCH_MS;
		}
	}

	const queueOf = (some: SessionFile[]) => ({ files: some, next: new Int32Array(new SharedArrayBuffer(4)), format });
	const queue = queueOf(files);
	const workersDone = startWorkers?.(queue, total, deliver).then(() => true);
	// Emptying the queue stops the other threads, which must not go on after a failure here.
	await scanOnThisThread(queue).finally(() => Atomics.store(queue.next, 0, files.length));
	if (signal?.aborted) return;
	while (workersDone && !(await within(BATCH_MS, workersDone))) await commit();
	// What is left are the files of a thread that crashed, and forks that name each other as parent.
	await scanOnThisThread(queueOf(unfinished()));
	await commit();
}

/** Holds a fork's results back until its parent's are stored, so that a copied response stays with its own session. */
function orderParentsFirst(files: SessionFile[]) {
	const ready: ScanResult[] = [];
	const finished = new Set<string>();
	/** For each file that is not finished, by name: the results of its forks. */
	const waitingFor = new Map(files.map(({ path }): [string, ScanResult[]] => [fileName(path), []]));

	function deliver(result: ScanResult): void {
		const waiting = "cursor" in result && waitingFor.get(result.cursor.parent ?? "");
		(waiting || ready).push(result);
		if (waiting || ("last" in result && !result.last)) return;
		finished.add(result.path);
		const forks = waitingFor.get(fileName(result.path));
		waitingFor.delete(fileName(result.path));
		forks?.forEach(deliver);
	}

	/** The files to scan again. Nothing is held back from then on. */
	function unfinished(): SessionFile[] {
		waitingFor.clear();
		return files.filter(({ path }) => !finished.has(path));
	}

	return { deliver, ready, unfinished };
}

function storeResults(ledger: Ledger, batch: ScanResult[]): void {
	const pieces = batch.filter((result) => "rows" in result);
	const legacyEnd = ledger.get<LegacyImport>(LEGACY)?.to ?? 0;
	for (const { path, stamp, rows, cursor, last } of pieces) {
		const earliestAdded = ledger.add(cursor.session, rows);
		if (earliestAdded < legacyEnd) ledger.set(LEGACY, null);
		// Without its stamp, a file that was left half read counts as changed.
		const values = [path, last ? stamp : "", cursor.damaged, JSON.stringify(cursor)];
		ledger.run("REPLACE INTO files VALUES (?, ?, ?, ?)", ...values);
	}
	rememberSubagentReports(
		ledger,
		pieces.flatMap((piece) => piece.subagentReports),
	);
}
