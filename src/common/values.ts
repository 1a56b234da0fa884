/**
 * `src/common` holds the small helpers that every other folder may use. It imports none of them.
 *
 * - `values.ts`: type checks, numbers, laziness and timeouts
 * - `errors.ts`: errors that tell a person the cause and the remedy
 * - `text.ts`, `cut.ts`: text that is safe for a terminal, and text cut down to a size
 * - `quote.ts`: text as one word of a shell command
 * - `files.ts`, `paths.ts`: atomic and locked writes, and where our files live
 * - `environment.ts`, `version.ts`: facts about this process and this release
 * - `codex-login.ts`, `backend-fetch.ts`: a Codex login, and requests to the backend with it
 */

export function isRecord(value: unknown): value is Record<string, unknown> {
	return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function clamp(value: number, min: number, max: number): number {
	return Math.min(max, Math.max(min, value));
}

/** Runs `create` on first use and remembers its result. */
export function lazy<T>(create: () => T): (() => T) & { peek(): T | undefined } {
	let box: { value: T } | undefined;
	const get = () => {
		box ??= { value: create() };
		return box.value;
	};
	return Object.assign(get, { peek: () => box?.value });
}

/** A longer delay would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Resolves as `work` does, or to undefined once `ms` have passed. It leaves no timer behind. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
	const late = Promise.withResolvers<undefined>();
	const timer = setTimeout(() => late.resolve(undefined), Math.min(ms, LONGEST_TIMER_MS));
	try {
		return await Promise.race([work, late.promise]);
	} finally {
		clearTimeout(timer);
	}
}
