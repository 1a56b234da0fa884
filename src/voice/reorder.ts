/** Puts a call's audio packets back in order, and reports those that were lost. */

/** How many later packets may arrive before a missing one counts as lost. */
const WINDOW = 2;
/** A longer gap is a break in the stream, which concealment would only fill with noise. */
const MAX_CONCEALED = 5;
/** A packet this far behind is not late: the sender has started counting anew. */
const RESTART = 100;

/** Returns a function that takes RTP packets as they arrive and gives those now due, with `undefined` for each loss. */
export function reorderer<Packet>(): (sequence: number, packet: Packet) => (Packet | undefined)[] {
	const held = new Map<number, Packet>();
	let next: number | undefined;

	return (sequence, packet) => {
		next ??= sequence;
		// Sequence numbers have 16 bits and wrap.
		const ahead = ((sequence - next) << 16) >> 16;
		if (ahead < -RESTART) {
			held.clear();
			next = sequence;
		} else if (ahead < 0) return [];
		held.set(next + Math.max(0, ahead), packet);

		const due: (Packet | undefined)[] = [];
		while (held.has(next) || held.size > WINDOW) {
			const first = Math.min(...held.keys());
			if (first - next <= MAX_CONCEALED) for (; next < first; next++) due.push(undefined);
			due.push(held.get(first));
			held.delete(first);
			next = first + 1;
		}
		return due;
	};
}
