/**
 * Ends this process when it outgrows its memory or outlives Pi. It runs on a thread of its own, because a cell may spin
 * without ever returning to the event loop.
 */
import { Worker } from "node:worker_threads";
import { killKernelProcesses } from "../../src/notebook/kill.ts";

/** Runs as a worker's whole source, so it can use nothing from this module. */
function watch(memoryMiB: number, parentPid: number, kill: typeof killKernelProcesses): void {
	const { writeSync } = process.getBuiltinModule("node:fs");
	const PERIOD_MS = 100;
	/** Time for a healthy helper to finish a checkpoint and leave by itself. */
	let graceMs = 3000;
	setInterval(() => {
		try {
			process.kill(parentPid, 0);
		} catch {
			graceMs -= PERIOD_MS;
		}
		const overgrown = process.memoryUsage.rss() > memoryMiB * 2 ** 20;
		if (!overgrown && graceMs > 0) return;
		try {
			if (overgrown) writeSync(2, `out of memory (the limit is ${memoryMiB} MiB)`);
		} finally {
			kill(process.pid);
		}
	}, PERIOD_MS);
}

export function startWatchdog(memoryMiB: number): void {
	new Worker(`(${watch})(${memoryMiB}, ${process.ppid}, ${killKernelProcesses})`, { eval: true }).unref();
}
