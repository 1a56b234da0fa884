/** A thread that scans session files for the importer. */
import { type FileQueue, scanFiles } from "../../src/usage/import/scan-files.ts";
import { createMemoryLimiter } from "./memory.ts";

export interface Assignment {
	queue: FileQueue;
	/** How many of this thread's rows the importer has yet to take, in shared memory. */
	backlog: Int32Array;
}

/** The thread pauses while more rows than this wait. Short responses are scanned faster than they are stored. */
const LONGEST_BACKLOG = 10_000;

declare const self: Worker;

self.onmessage = ({ data: { queue, backlog } }: MessageEvent<Assignment>) => {
	const limitMemory = createMemoryLimiter();
	let done = 0;
	for (const result of scanFiles(queue)) {
		if ("rows" in result) {
			for (let rows = Atomics.load(backlog, 0); rows > LONGEST_BACKLOG; rows = Atomics.load(backlog, 0)) {
				Atomics.wait(backlog, 0, rows);
			}
			Atomics.add(backlog, 0, result.rows.length);
			done += result.bytes;
		}
		self.postMessage(result);
		limitMemory(done);
	}
	self.postMessage(null);
};
