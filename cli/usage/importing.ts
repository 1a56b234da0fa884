/** The import as the binary runs it: on several cores, and under a progress bar on a terminal. */
import type { ImportOptions } from "../../src/usage/import.ts";
import type { Queue, Scan } from "../../src/usage/scan.ts";
import { withProgress } from "../ui/ask.ts";
import { isInteractive } from "../ui/terminal.ts";
import { stdoutCanvas } from "./output.ts";

/** Each thread compiles the scanner anew, which less than this does not repay. */
const BYTES_PER_THREAD = 80_000_000;
/** More would only wait for the one thread that writes. */
const MOST_WORKERS = 2;

export async function importing<T>(work: (options: ImportOptions) => Promise<T>): Promise<T> {
	if (!isInteractive()) return work({ assist });
	const { progressText } = await import("../../src/usage/text.ts");
	const label = (done: number, total: number) => progressText(stdoutCanvas(), done, total);
	return withProgress(label(0, 0), (update) => work({ assist, onProgress: (...bytes) => update(label(...bytes)) }));
}

async function assist(queue: Queue, bytes: number, deliver: (scan: Scan) => void): Promise<void> {
	const threads = Math.min(navigator.hardwareConcurrency, queue.jobs.length, Math.floor(bytes / BYTES_PER_THREAD));
	const workers = Array.from({ length: Math.min(threads - 1, MOST_WORKERS) }, () => runWorker(queue, deliver));
	await Promise.all(workers);
}

/** Settles however the worker ends. The importer scans whatever it did not deliver. */
function runWorker(queue: Queue, deliver: (scan: Scan) => void): Promise<void> {
	const worker = new Worker(Bun.main, { argv: ["--scan-sessions"] });
	worker.postMessage(queue);
	return new Promise<void>((resolve) => {
		worker.onmessage = ({ data }: MessageEvent<Scan | null>) => (data ? deliver(data) : resolve());
		for (const event of ["error", "close"]) worker.addEventListener(event, () => resolve());
	}).finally(() => worker.terminate());
}
