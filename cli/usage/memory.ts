/** Keeps a thread's memory bounded during a long import. */

const BYTES_PER_COLLECTION = 64 * 2 ** 20;
/** Ordinary sessions stay below this, and are spared the pauses. */
const TOLERATED_MEMORY = 120 * 2 ** 20;

/**
 * Returns a function to call with the bytes scanned so far. It collects garbage now and then: left alone, Bun lets what
 * very long sessions leave behind pile up to several hundred megabytes.
 */
export function createMemoryLimiter(): (scanned: number) => void {
	let collectedAt = 0;
	return (scanned) => {
		// The count starts again with the second app's files.
		if (Math.abs(scanned - collectedAt) < BYTES_PER_COLLECTION || process.memoryUsage.rss() < TOLERATED_MEMORY) return;
		collectedAt = scanned;
		Bun.gc(true);
	};
}
