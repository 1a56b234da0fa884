/** A file's new bytes in terms of its old ones, so that a small change to a large file is never copied in memory. */

/** `bytes` take the place of those from `start` to `end`. */
export interface Splice {
	start: number;
	end: number;
	bytes: Buffer;
}

export interface Rewrite {
	before: Buffer;
	/** In order, and clear of each other. */
	splices: Splice[];
}

export function shifted({ start, end, bytes }: Splice, by: number): Splice {
	return { start: start + by, end: end + by, bytes };
}

export function rewriteOf(before: Buffer, after: Buffer): Rewrite {
	const [start, tail] = sharedEdges(before, after);
	return { before, splices: [{ start, end: before.length - tail, bytes: after.subarray(start, after.length - tail) }] };
}

/** The new content as consecutive pieces. `from` is the offset in the old content of a piece that is kept from it. */
export function pieces({ before, splices }: Rewrite): { bytes: Buffer; from?: number }[] {
	const keptBefore = (index: number) => {
		const from = splices[index - 1]?.end ?? 0;
		return { bytes: before.subarray(from, splices[index]?.start), from };
	};
	return [...splices.flatMap(({ bytes }, index) => [keptBefore(index), { bytes }]), keptBefore(splices.length)];
}

export function rewritten(rewrite: Rewrite): Buffer {
	return Buffer.concat(pieces(rewrite).map(({ bytes }) => bytes));
}

export function changesNothing({ before, splices }: Rewrite): boolean {
	return splices.every(({ start, end, bytes }) => bytes.equals(before.subarray(start, end)));
}

/** How many bytes two buffers share at their start, and then at their end. */
export function sharedEdges(a: Buffer, b: Buffer): [head: number, tail: number] {
	const shared = (limit: number, same: (from: number, to: number) => boolean) => {
		let count = 0;
		for (let stride = 65_536; stride >= 1; stride /= 16)
			while (count + stride <= limit && same(count, count + stride)) count += stride;
		return count;
	};
	const limit = Math.min(a.length, b.length);
	const head = shared(limit, (from, to) => a.compare(b, from, to, from, to) === 0);
	const tail = shared(
		limit - head,
		(from, to) => a.compare(b, b.length - to, b.length - from, a.length - to, a.length - from) === 0,
	);
	return [head, tail];
}
