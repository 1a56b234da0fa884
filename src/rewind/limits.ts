/** What snapshots leave out, and when they are not taken at all. */

export const MAX_FILE_MIB = 10;
export const MAX_FILE_BYTES = MAX_FILE_MIB * 2 ** 20;
export const MAX_FILES = 250_000;
export const MAX_FOLDERS = 50_000;
/** Of the files that one snapshot adds, which for the first are all of them. */
export const MAX_PROJECT_GIB = 2;
/** Of the old and new versions that one call's record holds. */
export const MAX_RECORD_BYTES = 64 * 2 ** 20;
export const MAX_RECORD_FILES = 20_000;
/** How long a call waits for a snapshot before it runs without one. */
export const MAX_WAIT_MS = 15_000;

/** A reason why this project gets no snapshots for the rest of the session. The message completes "…, because". */
export class SnapshotsUnavailable extends Error {}
