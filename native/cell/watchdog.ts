/** Ends this process when it outgrows its memory or outlives Pi. It has its own thread, because a cell may never yield. */
import { Worker } from "node:worker_threads";

/** Runs as a worker's whole source, so it can use nothing from this module. */
function watch(limitMiB: number, parent: number): void {
	const PERIOD_MS = 100;
	/** Time for a healthy helper to finish a checkpoint and leave by itself. */
	let graceMs = 3000;
	setInterval(() => {
		try {
			process.kill(parent, 0);
		} catch {
			graceMs -= PERIOD_MS;
		}
		const overgrown = process.memoryUsage.rss() > limitMiB * 2 ** 20;
		if (!overgrown && graceMs > 0) return;
		try {
			process.getBuiltinModule("node:fs").writeSync(2, `out of memory (the limit is ${limitMiB} MiB)`);
		} finally {
			// The whole group, which holds what a Notebook cell has started.
			process.kill(process.platform === "win32" ? process.pid : -process.pid, "SIGKILL");
		}
	}, PERIOD_MS);
}

export function startWatchdog(limitMiB: number): void {
	new Worker(`(${watch})(${limitMiB}, ${process.ppid})`, { eval: true }).unref();
}
