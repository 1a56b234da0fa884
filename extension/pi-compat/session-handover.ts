/**
 * Passes a value from the extension instance that a fork or a reload ends to the one that it starts. Pi has no channel
 * between the two.
 *
 * Assumes: our modules stay loaded while Pi replaces the session, so a module variable outlives the instance.
 *
 * If that fails: `take` returns undefined. A fork then warns that it cannot offer to put files back, and changes none.
 * With `--no-session`, undo reports the earlier records as gone, and their folder is deleted when Pi exits.
 * The commands that a reload ended are named only with the next prompt.
 */
export interface Handover<T> {
	/** Call it in `session_shutdown`. */
	leave(value: T): void;
	/** Call it in the next `session_start`. The value can be taken once. */
	take(): T | undefined;
}

/** Call it at the top level of a module. */
export function createHandover<T>(): Handover<T> {
	const waiting: T[] = [];
	return {
		leave: (value) => void waiting.splice(0, 1, value),
		take: () => waiting.pop(),
	};
}
