/** Sets up a thread's JavaScript engine for a long scan. */

/** Low enough to compile the scanner early, and high enough that the dearest compiler runs only when it pays. */
const JIT_RELUCTANCE = 3;
const BYTES_PER_COLLECTION = 64 * 2 ** 20;
/** Ordinary sessions stay below this, and are spared the pauses. */
const TOLERATED_MEMORY = 120 * 2 ** 20;

/** The command line starts with the JIT held back, which suits code that runs once. */
export function compileEagerly(): void {
	Bun.unsafe.setJITPolicy(JIT_RELUCTANCE);
}

/** Takes the bytes scanned so far. Left alone, the collector lets what long sessions leave behind pile up. */
export function garbageCollector(): (done: number) => void {
	let due = BYTES_PER_COLLECTION;
	return (done) => {
		if (done < due || process.memoryUsage.rss() < TOLERATED_MEMORY) return;
		due = done + BYTES_PER_COLLECTION;
		Bun.gc(true);
	};
}
