/** The part of SQLite that `bun:sqlite` and `node:sqlite` share. */
export type Value = string | number | null;

export interface Statement {
	run(...values: Value[]): { changes: number | bigint; lastInsertRowid: number | bigint };
	all(...values: Value[]): unknown[];
	finalize?(): void;
}

export interface Database {
	exec(sql: string): void;
	prepare(sql: string): Statement;
	close(): void;
}

type Driver = new (path: string) => Database;

export function openDatabase(path: string): Database {
	if (process.versions.bun) return new (process.getBuiltinModule("bun:sqlite") as { Database: Driver }).Database(path);
	// Node announces the module as experimental on stderr, which is the user's screen.
	const { emitWarning } = process;
	process.emitWarning = () => {};
	try {
		return new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path);
	} finally {
		process.emitWarning = emitWarning;
	}
}

const [BUSY, READ_ONLY, IO_ERROR, CORRUPT, FULL, CANNOT_OPEN, NOT_A_DATABASE] = [5, 8, 10, 11, 13, 14, 26];
const LOCK_TIMEOUT_MS = 30_000;

function resultCode(error: unknown): number {
	const { errcode, errno } = error as { errcode?: number; errno?: number };
	const code = errcode ?? errno ?? 0;
	// System errors have a negative `errno`.
	return code > 0 ? code & 0xff : 0;
}

/** Damage to a ledger that SQLite does not report itself, such as a missing row. */
export class Damage extends Error {}

export function isDamage(error: unknown): boolean {
	return error instanceof Damage || [CORRUPT, NOT_A_DATABASE].includes(resultCode(error));
}

/** A lock that is never given up, a read-only file, a failing or full disk, or a file that cannot be opened. */
export function isStorageFailure(error: unknown): boolean {
	return [BUSY, READ_ONLY, IO_ERROR, FULL, CANNOT_OPEN].includes(resultCode(error));
}

/** Repeats `attempt` while another process holds the lock. SQLite's own waiting would freeze Pi meanwhile. */
export async function retryWhileDatabaseLocked<T>(attempt: () => T): Promise<T> {
	for (const deadline = Date.now() + LOCK_TIMEOUT_MS; ; ) {
		try {
			return attempt();
		} catch (error) {
			if (resultCode(error) !== BUSY || Date.now() > deadline) throw error;
			await new Promise((resolve) => setTimeout(resolve, 5 + Math.random() * 20));
		}
	}
}
