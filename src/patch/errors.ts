/** Failures in the words that Codex uses for them. */

/** A refusal whose message is complete as it is. */
export class PatchError extends Error {}

export function unverified(detail: string): PatchError {
	return new PatchError(`apply_patch verification failed: ${detail}`);
}

export function unwritten(detail: string): PatchError {
	return new PatchError(`Exit code: 1\nWall time: 0 seconds\nOutput:\n${detail}\n`);
}
