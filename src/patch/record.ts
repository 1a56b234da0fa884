/**
 * The stored form of a patch's steps: one line of JSON, then the bytes that it refers to as `[offset, length]`. Since
 * version 2, one more byte is appended as each step starts, which tells recovery how far the patch got. Since
 * version 3, a rename may be of a link or a folder.
 */
import type { Step } from "./steps.ts";

const VERSION = 3;
export const STEP_STARTED = Buffer.from(".");

export interface DecodedRecord {
	steps: Step[];
	/** How many of the steps were started. Version 1 does not say, so all count. */
	started: number;
}

export function encodeRecord(steps: Step[]): Buffer[] {
	const spans = new Map<Buffer, [offset: number, length: number]>();
	let size = 0;
	const store = (bytes: Buffer) => {
		if (!spans.has(bytes)) {
			spans.set(bytes, [size, bytes.length]);
			size += bytes.length;
		}
		return spans.get(bytes);
	};
	const stored = steps.map((step) => {
		if (step.op === "write") {
			const splices = step.splices.map((splice) => ({ ...splice, bytes: store(splice.bytes) }));
			return { ...step, before: store(step.before), splices };
		}
		const entry = "entry" in step ? step.entry : undefined;
		return entry?.kind === "file" ? { ...step, entry: { ...entry, bytes: store(entry.bytes) } } : step;
	});
	return [Buffer.from(`${JSON.stringify({ version: VERSION, size, steps: stored })}\n`), ...spans.keys()];
}

/** Undefined for a record that was not written to its end. Throws for one of a later version. */
export function decodeRecord(record: Buffer): DecodedRecord | undefined {
	const start = record.indexOf(10) + 1;
	// After a power cut, blocks that never reached the device read as zeros.
	if (start === 0 || record.subarray(0, start).includes(0)) return undefined;
	const { version, size, steps } = JSON.parse(record.toString("utf8", 0, start), (key, value) =>
		key === "before" || key === "bytes" ? record.subarray(start + value[0], start + value[0] + value[1]) : value,
	);
	if (![1, 2, VERSION].includes(version))
		throw new Error("The patch journal was written by another version of pi-codex.");
	const appended = record.length - start - size;
	return appended < 0 ? undefined : { steps, started: version === 1 ? steps.length : appended };
}
