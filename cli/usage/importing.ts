/** The import as the binary runs it: on several cores, and under a progress bar on a terminal. */
// The ledger loads this module by name at run time. Importing it here puts its bytecode into the binary.
import "bun:sqlite";
import { within } from "../../src/common/values.ts";
import type { ImportOptions } from "../../src/usage/import/import.ts";
import type { FileQueue, ScanResult } from "../../src/usage/import/scan-files.ts";
import { withProgress } from "../ui/ask.ts";
import { isInteractive } from "../ui/terminal.ts";
import { createMemoryLimiter } from "./memory.ts";
import { stdoutCanvas } from "./output.ts";
import type { Assignment } from "./worker.ts";

/** Starting a thread takes time, which pays only if it has at least this much to read. */
const BYTES_PER_THREAD = 80_000_000;
/** More threads would only wait for the one thread that writes. */
const MOST_WORKERS = 2;
/** Work that ends sooner shows no progress, since drawing it would take longer than the work. */
const QUIET_MS = 150;

/** Runs `work`, which imports with the options that it is given. */
export async function runImport<T>(work: (options: ImportOptions) => Promise<T>): Promise<T> {
	const limitMemory = createMemoryLimiter();
	let progress: [done: number, total: number] = [0, 0];
	let redraw: (() => void) | undefined;
	function onProgress(done: number, total: number): void {
		limitMemory(done);
		progress = [done, total];
		redraw?.();
	}

	const result = work({ startWorkers, onProgress });
	const ended = () => result.then(() => true);
	if (!isInteractive() || (await within(QUIET_MS, ended()))) return result;
	const { progressText } = await import("../../src/usage/text.ts");
	const label = () => progressText(stdoutCanvas(), ...progress);
	return withProgress(label(), (update) => {
		redraw = () => update(label());
		return result;
	});
}

async function startWorkers(queue: FileQueue, bytes: number, deliver: (result: ScanResult) => void): Promise<void> {
	const threads = Math.min(navigator.hardwareConcurrency, queue.files.length, Math.floor(bytes / BYTES_PER_THREAD));
	const workers = Array.from({ length: Math.min(threads - 1, MOST_WORKERS) }, () => runWorker(queue, deliver));
	await Promise.all(workers);
}

/** Resolves when the worker ends, also by a crash. The importer then scans the files that the worker left unfinished. */
function runWorker(queue: FileQueue, deliver: (result: ScanResult) => void): Promise<void> {
	const worker = new Worker(Bun.main, { argv: ["--scan-sessions"] });
	const backlog = new Int32Array(new SharedArrayBuffer(4));
	worker.postMessage({ queue, backlog } satisfies Assignment);
	return new Promise<void>((resolve) => {
		worker.onmessage = ({ data }: MessageEvent<ScanResult | null>) => {
			if (!data) return resolve();
			deliver(data);
			if ("rows" in data) Atomics.sub(backlog, 0, data.rows.length);
			Atomics.notify(backlog, 0);
		};
		for (const event of ["error", "close"]) worker.addEventListener(event, () => resolve());
	}).finally(() => worker.terminate());
}
