/** A thread that scans session files for the importer. */
import { type Queue, takeJobs } from "../../src/usage/scan.ts";
import { garbageCollector } from "./engine.ts";

export interface Assignment {
	queue: Queue;
	/** How many of this thread's rows the importer has yet to take, in shared memory. */
	backlog: Int32Array;
}

/** Short responses are scanned faster than they are stored, and would pile up in memory. */
const LONGEST_BACKLOG = 10_000;

declare const self: Worker;

self.onmessage = ({ data: { queue, backlog } }: MessageEvent<Assignment>) => {
	const collect = garbageCollector();
	let done = 0;
	for (const scan of takeJobs(queue)) {
		if ("rows" in scan) {
			for (let rows = Atomics.load(backlog, 0); rows > LONGEST_BACKLOG; rows = Atomics.load(backlog, 0)) {
				Atomics.wait(backlog, 0, rows);
			}
			Atomics.add(backlog, 0, scan.rows.length);
			done += scan.bytes;
		}
		self.postMessage(scan);
		collect(done);
	}
	self.postMessage(null);
};
