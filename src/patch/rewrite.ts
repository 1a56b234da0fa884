/** A file's new bytes in terms of its old ones, so that a small change to a large file is never copied in memory. */
export interface Rewrite {
	before: Buffer;
	/** The first `head` and the last `tail` bytes stay. `middle` replaces those between them. */
	head: number;
	middle: Buffer;
	tail: number;
}

export function rewriteOf(before: Buffer, after: Buffer): Rewrite {
	const [head, tail] = sharedEdges(before, after);
	return { before, head, middle: after.subarray(head, after.length - tail), tail };
}

export function rewritten({ before, head, middle, tail }: Rewrite): Buffer {
	return Buffer.concat([before.subarray(0, head), middle, before.subarray(before.length - tail)]);
}

export function changesNothing({ before, head, middle, tail }: Rewrite): boolean {
	return middle.equals(before.subarray(head, before.length - tail));
}

/** How many bytes two buffers share at their start, and then at their end. */
export function sharedEdges(a: Buffer, b: Buffer): [head: number, tail: number] {
	const shared = (limit: number, same: (from: number, to: number) => boolean) => {
		let count = 0;
		for (let stride = 65_536; stride >= 256; stride /= 16)
			while (count + stride <= limit && same(count, count + stride)) count += stride;
		return count;
	};
	const limit = Math.min(a.length, b.length);
	let head = shared(limit, (from, to) => a.compare(b, from, to, from, to) === 0);
	while (head < limit && a[head] === b[head]) head++;
	let tail = shared(
		limit - head,
		(from, to) => a.compare(b, b.length - to, b.length - from, a.length - to, a.length - from) === 0,
	);
	while (tail < limit - head && a[a.length - tail - 1] === b[b.length - tail - 1]) tail++;
	return [head, tail];
}

/** A rewrite whose `before` lacks the file's first `skipped` bytes. */
export type Shortened = Rewrite & { skipped?: number };

const MIN_SKIPPED = 2 ** 20;
const KEPT_HEAD = 2 ** 16;
const LANDMARK = 1_024;

/** Leaves out a long head. It is never written, so the file itself keeps it. */
export function shorten(rewrite: Rewrite): Shortened {
	const skipped = rewrite.head - KEPT_HEAD;
	return skipped < MIN_SKIPPED
		? rewrite
		: { ...rewrite, before: rewrite.before.subarray(skipped), head: KEPT_HEAD, skipped };
}

/** Takes the head back from the file as it is now, with any edits. Undefined if the place where it ends is lost. */
export function lengthen({ before, head, middle, tail, skipped }: Shortened, current: Buffer): Rewrite | undefined {
	if (!skipped) return { before, head, middle, tail };
	const landmark = before.subarray(0, LANDMARK);
	const inPlace = landmark.equals(current.subarray(skipped, skipped + LANDMARK));
	const at = inPlace ? skipped : current.indexOf(landmark);
	if (at < 0 || (!inPlace && current.includes(landmark, at + 1))) return undefined;
	return { before: Buffer.concat([current.subarray(0, at), before]), head: at + head, middle, tail };
}
