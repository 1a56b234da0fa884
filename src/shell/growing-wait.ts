/**
 * How long a poll waits. Each poll costs a model request, so a repeated one waits several times longer than the last,
 * and the requests for a job grow with the logarithm of its time. A long wait loses nothing, because it ends with the job.
 */

/** A prompt cache lasts five minutes at least, and the next request must still find it. */
export const LONGEST_WAIT_MS = 270_000;
const SHORTEST_REPEATED_WAIT_MS = 20_000;
const GROWTH = 4;

/** `previousMs` is what the last poll of the same job was given. It is undefined for a first poll. */
export function growWait(askedMs: number, previousMs: number | undefined): number {
	const grown = previousMs === undefined ? 0 : Math.max(SHORTEST_REPEATED_WAIT_MS, previousMs * GROWTH);
	return Math.min(LONGEST_WAIT_MS, Math.max(askedMs, grown));
}
