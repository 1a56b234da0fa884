/** The ledger as a file: opening it, sharing it with other processes, and replacing a damaged one. */
import { existsSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, errorMessage, UserError } from "../common/errors.ts";
import { ifPresent, makePrivateDir, withFileLock } from "../common/files.ts";
import { statePath } from "../common/paths.ts";
import { plural } from "../common/text.ts";
import { LEDGER_VERSION, Ledger, POLLS_TABLE, SCHEMA } from "./ledger.ts";
import type { App } from "./names.ts";
import { Damage, isDamage, isStorageFailure, openDatabase, retryWhileDatabaseLocked } from "./sqlite.ts";

/** Where a damaged ledger was moved to, and when. */
export interface SetAside {
	path: string;
	at: number;
}

export function ledgerPath(agentDir: string): string {
	return statePath(agentDir, "usage.db");
}

class LedgerUnavailable extends UserError {
	constructor(path: string, cause: unknown) {
		super(
			`The usage ledger ${path} cannot be used: ${errorMessage(cause)}`,
			"Make sure that it is writable and its disk has room.",
		);
	}
}

const inodeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.ino;

/** Keeps a ledger open between uses. Uses must not overlap. */
export function ledgerStore(path: string, app: App = "pi") {
	let ledger: Ledger | undefined;
	let inode: number | undefined;

	function close(): void {
		ledger?.close();
		ledger = undefined;
	}

	async function current(): Promise<Ledger> {
		// The file is opened anew if another process has set it aside, or the user has deleted it.
		if (ledger && inodeOf(path) === inode) return ledger;
		close();
		createPrivately(path);
		inode = inodeOf(path);
		ledger = await retryWhileDatabaseLocked(() => connect(path, app, { upgrade: true }));
		return ledger;
	}

	/** `work` runs a second time, on an empty ledger, if it meets damage. */
	async function use<T>(work: (ledger: Ledger) => T | Promise<T>): Promise<T> {
		try {
			return await work(await current());
		} catch (error) {
			if (ledger?.isErrorOfOtherLedger(error)) throw error;
			if (!isDamage(error)) throw isStorageFailure(error) ? new LedgerUnavailable(path, error) : error;
		}
		// Closing writes to the damaged file, so it is moved while open. Only Windows cannot do that.
		if (process.platform === "win32") close();
		const moved = await withFileLock(path, () => inodeOf(path) === inode && setAside(path));
		const fresh = await current();
		if (moved) await fresh.write(() => fresh.set("setAside", moved));
		return work(fresh);
	}

	return { use, close };
}

export async function withLedger<T>(path: string, work: (ledger: Ledger) => T | Promise<T>, app?: App): Promise<T> {
	const store = ledgerStore(path, app);
	try {
		return await store.use(work);
	} finally {
		store.close();
	}
}

/** For reports: where the ledger cannot be used, `work` gets an empty one in memory, and a warning to show. */
export async function withLedgerOrMemory<T>(
	path: string,
	app: App,
	work: (ledger: Ledger, warnings: string[]) => Promise<T>,
): Promise<T> {
	try {
		return await withLedger(path, (ledger) => work(ledger, []), app);
	} catch (error) {
		if (!(error instanceof LedgerUnavailable)) throw error;
		const ledger = connect(":memory:", app, { upgrade: true });
		const warning = `${error.message}. Spend is counted from the session files alone.`;
		return work(ledger, [warning]).finally(() => ledger.close());
	}
}

/**
 * Creates the file with mode 0600, which SQLite then gives to its side files too. A file that exists is left unopened,
 * because closing it again would drop the locks that this process holds on it.
 */
function createPrivately(path: string): void {
	try {
		makePrivateDir(dirname(path));
		writeFileSync(path, "", { flag: "wx", mode: 0o600 });
	} catch (error) {
		if (errorCode(error) === "EEXIST" && existsSync(path)) return;
		throw new LedgerUnavailable(path, error);
	}
}

/** With `upgrade`, a ledger from an older release gets the tables that it lacks. */
function connect(path: string, app: App, { upgrade }: { upgrade: boolean }): Ledger {
	const db = openDatabase(path);
	const ledger = new Ledger(db, app);
	try {
		db.exec("PRAGMA busy_timeout = 10");
		if (isBlank(ledger, path)) {
			// An empty ledger has nothing to lose, so its tables are created without waiting for the disk.
			db.exec("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE");
			if (isBlank(ledger, path)) db.exec(SCHEMA);
			db.exec("COMMIT");
		}
		if (upgrade) db.exec(POLLS_TABLE);
		db.exec("PRAGMA synchronous = NORMAL");
		return ledger;
	} catch (error) {
		ledger.close();
		throw error;
	}
}

/** Whether the database is still empty. Throws if it holds anything but a ledger that this release can read. */
function isBlank(ledger: Ledger, path: string): boolean {
	const [{ version = 0, tables = 0 } = {}] = ledger.all<{ version: number; tables: number }>(
		"SELECT user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables FROM pragma_user_version",
	);
	if (version > LEDGER_VERSION) {
		throw new UserError(`${path} was written by a newer pi-codex (format ${version}).`, "Update pi-codex.");
	}
	if (version !== LEDGER_VERSION && tables > 0) throw new Damage("It is not a usage ledger.");
	return tables === 0;
}

function setAside(path: string): SetAside {
	const at = Date.now();
	const target = `${path}.damaged-${at}`;
	// SQLite's side files move first, so that a new ledger cannot pick up the damaged one's log.
	for (const suffix of ["-wal", "-shm", ""]) ifPresent(() => renameSync(path + suffix, target + suffix));
	return { path: target, at };
}

/** Throws if any page is damaged. A report reads too few pages to notice. */
export function verify(ledger: Ledger): void {
	const verdict = ledger.all<{ quick_check: string }>("PRAGMA quick_check(1)")[0]?.quick_check;
	if (verdict !== "ok") throw new Damage(verdict?.replace(/\s+/g, " "));
}

/** For `doctor`. It creates and repairs nothing. */
export async function checkLedger(agentDir: string): Promise<{ status: "ok" | "fail"; detail: string; fix?: string }> {
	const path = ledgerPath(agentDir);
	if (!existsSync(path)) return { status: "ok", detail: "Nothing is recorded yet." };
	let ledger: Ledger | undefined;
	try {
		ledger = await retryWhileDatabaseLocked(() => connect(path, "pi", { upgrade: false }));
		verify(ledger);
		const [{ count = 0 } = {}] = ledger.all<{ count: number }>("SELECT total(requests) AS count FROM slots");
		return { status: "ok", detail: `${plural(count, "response")} in ${path}` };
	} catch (error) {
		if (error instanceof UserError) return { status: "fail", detail: error.message, fix: error.remedy };
		if (!isDamage(error)) return { status: "fail", detail: `${path} cannot be read: ${errorMessage(error)}` };
		const fix = "Run `pi-codex usage analyse --rescan` to set it aside and rebuild it from your sessions.";
		return { status: "fail", detail: `${path} is damaged: ${errorMessage(error)}`, fix };
	} finally {
		ledger?.close();
	}
}
