/** Failures in the words that Codex uses for them. */

const VERIFICATION_PREFIX = "apply_patch verification failed: ";
const WRITE_PREFIX = "Exit code: 1\nWall time: 0 seconds\nOutput:\n";

/** A refusal whose message is complete as it is. */
export class PatchError extends Error {}

/** The patch does not fit the files, or is malformed. */
export function verificationFailure(detail: string): PatchError {
	return new PatchError(VERIFICATION_PREFIX + detail);
}

/** A file could not be written. */
export function writeFailure(detail: string): PatchError {
	return new PatchError(`${WRITE_PREFIX}${detail}\n`);
}

/**
 * Splits a failure for the screen. Pi keeps only the message of a failed call, so there are no fields to read.
 * `cause` is for the user. `help` is what follows a refusal's first line, and is there for the model's next try.
 */
export function splitFailure(message: string): { cause: string[]; help: string[] } {
	if (message.startsWith(WRITE_PREFIX)) return { cause: message.slice(WRITE_PREFIX.length).split("\n"), help: [] };
	const [first = "", ...help] = message.replace(VERIFICATION_PREFIX, "").split("\n");
	return { cause: [first], help };
}
