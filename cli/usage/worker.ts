/** A thread that scans session files for the importer. */
import { type Queue, takeJobs } from "../../src/usage/scan.ts";

declare const self: Worker;

self.onmessage = ({ data }: MessageEvent<Queue>) => {
	for (const scan of takeJobs(data)) self.postMessage(scan);
	self.postMessage(null);
};
