/** The import as the binary runs it: on several cores, and under a progress bar on a terminal. */
// The ledger finds this module at run time. Only an import puts its bytecode into the binary.
import "bun:sqlite";
import { within } from "../../src/common/values.ts";
import type { ImportOptions } from "../../src/usage/import.ts";
import type { Queue, Scan } from "../../src/usage/scan.ts";
import { withProgress } from "../ui/ask.ts";
import { isInteractive } from "../ui/terminal.ts";
import { compileEagerly, garbageCollector } from "./engine.ts";
import { stdoutCanvas } from "./output.ts";
import type { Assignment } from "./worker.ts";

/** Each thread compiles the scanner anew, which less than this does not repay. */
const BYTES_PER_THREAD = 80_000_000;
/** More would only wait for the one thread that writes. */
const MOST_WORKERS = 2;
/** Work that ends sooner shows no progress, since drawing it would take longer than the work. */
const QUIET_MS = 150;

export async function importing<T>(work: (options: ImportOptions) => Promise<T>): Promise<T> {
	const collect = garbageCollector();
	let progress: [done: number, total: number] = [0, 0];
	let redraw: (() => void) | undefined;
	function onProgress(done: number, total: number): void {
		collect(done);
		progress = [done, total];
		redraw?.();
	}

	const result = work({ assist, onProgress });
	const ended = () => result.then(() => true);
	if (!isInteractive() || (await within(QUIET_MS, ended()))) return result;
	const { progressText } = await import("../../src/usage/text.ts");
	const label = () => progressText(stdoutCanvas(), ...progress);
	return withProgress(label(), (update) => {
		redraw = () => update(label());
		return result;
	});
}

async function assist(queue: Queue, bytes: number, deliver: (scan: Scan) => void): Promise<void> {
	compileEagerly();
	const threads = Math.min(navigator.hardwareConcurrency, queue.jobs.length, Math.floor(bytes / BYTES_PER_THREAD));
	const workers = Array.from({ length: Math.min(threads - 1, MOST_WORKERS) }, () => runWorker(queue, deliver));
	await Promise.all(workers);
}

/** Settles however the worker ends. The importer scans whatever it did not deliver. */
function runWorker(queue: Queue, deliver: (scan: Scan) => void): Promise<void> {
	const worker = new Worker(Bun.main, { argv: ["--scan-sessions"] });
	const backlog = new Int32Array(new SharedArrayBuffer(4));
	worker.postMessage({ queue, backlog } satisfies Assignment);
	return new Promise<void>((resolve) => {
		worker.onmessage = ({ data }: MessageEvent<Scan | null>) => {
			if (!data) return resolve();
			deliver(data);
			if ("rows" in data) Atomics.sub(backlog, 0, data.rows.length);
			Atomics.notify(backlog, 0);
		};
		for (const event of ["error", "close"]) worker.addEventListener(event, () => resolve());
	}).finally(() => worker.terminate());
}
