/** The stored form of a patch's steps: one line of JSON, then the bytes that it refers to as `[offset, length]`. */
import type { Step } from "./steps.ts";

const VERSION = 1;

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
		return step.entry.kind === "file" ? { ...step, entry: { ...step.entry, bytes: store(step.entry.bytes) } } : step;
	});
	return [Buffer.from(`${JSON.stringify({ version: VERSION, size, steps: stored })}\n`), ...spans.keys()];
}

/** Undefined for a record that was not written to its end. Throws for one of another version. */
export function decodeRecord(record: Buffer): Step[] | undefined {
	const start = record.indexOf(10) + 1;
	if (start === 0) return undefined;
	const header = JSON.parse(record.toString("utf8", 0, start), (key, value) =>
		key === "before" || key === "bytes" ? record.subarray(start + value[0], start + value[0] + value[1]) : value,
	);
	if (header.version !== VERSION) throw new Error("The patch journal was written by another version of pi-codex.");
	return record.length === start + header.size ? header.steps : undefined;
}
