/**
 * A usage ledger: one row per response, and running sums per quarter hour, called slots, that reports read instead.
 *
 * Older releases may use the same file at the same time. They refuse a higher version and insert by column position, so
 * the format grows by new tables alone, and those must stay true when an older release does not write to them.
 */
import type { App } from "./names.ts";
import { AMOUNTS, type Amounts, addAmounts, type Route, type Row, type Session } from "./rows.ts";
import { Damage, type Database, retryWhileDatabaseLocked, type Statement, type Value } from "./sqlite.ts";

export const LEDGER_VERSION = 1;
/** Every time zone's days begin on a quarter hour. */
const SLOT = 15 * 60_000;
/** The latest time that a `Date` holds. */
export const FOREVER = 8.64e15;

const ROUTE = [
	"account",
	"provider",
	"model",
	"reasoning",
	"tier",
	"multiplier",
	"kind",
	"source",
	"priced",
	"custom",
] as const satisfies (keyof Route)[];
const placeholders = (count: number) => Array(count).fill("?").join();

export const SCHEMA = `
	CREATE TABLE routes (id INTEGER PRIMARY KEY, ${ROUTE}, UNIQUE (${ROUTE}));
	CREATE TABLE sessions (id INTEGER PRIMARY KEY, uuid, project, UNIQUE (uuid, project));
	CREATE TABLE responses (at INTEGER, fingerprint INTEGER, route, session, ${AMOUNTS},
		PRIMARY KEY (at, fingerprint)) WITHOUT ROWID;
	CREATE TABLE slots (at INTEGER, route, session, ${AMOUNTS}, PRIMARY KEY (at, route, session)) WITHOUT ROWID;
	CREATE TABLE files (path PRIMARY KEY, stamp, damaged, cursor) WITHOUT ROWID;
	CREATE INDEX damaged_files ON files (damaged) WHERE damaged > 0;
	CREATE TABLE state (key PRIMARY KEY, json) WITHOUT ROWID;
	PRAGMA user_version = ${LEDGER_VERSION};`;

/** Lists the responses that only polled. A ledger of an older release gets this table when it is opened. */
export const POLLS_TABLE =
	"CREATE TABLE IF NOT EXISTS polls (at INTEGER, fingerprint INTEGER, PRIMARY KEY (at, fingerprint)) WITHOUT ROWID";

const ADD_POLL = "INSERT OR IGNORE INTO polls VALUES (?, ?)";
const ADD_RESPONSE = `INSERT OR IGNORE INTO responses VALUES (${placeholders(4 + AMOUNTS.length)})`;
const ADD_TO_SLOT = `INSERT INTO slots VALUES (${placeholders(3 + AMOUNTS.length)})
	ON CONFLICT DO UPDATE SET ${AMOUNTS.map((name) => `${name} = ${name} + excluded.${name}`)}`;

type StoredRoute = Route & { app: App };

/** Responses of one route and session that began in the same quarter hour, or a single one. */
export interface Sum extends Amounts {
	at: number;
	route: StoredRoute;
	/** A row id, which `Ledger.session` turns into the session's id and project. */
	session: number;
}

export type StoredRow = Sum & Pick<Row, "fingerprint">;

/** What reports read. Accounts, limits and windows are in Pi's ledger. */
export interface Ledgers {
	pi: Ledger;
	codex?: Ledger;
}

/** Which ledger an error came from, so that damage to one never gets the other set aside. */
const failedLedgers = new WeakMap<object, Ledger>();

type SlotAddition = Row & Pick<Sum, "session">;

const slotOf = (at: number) => Math.floor(at / SLOT) * SLOT;

export class Ledger {
	readonly #db: Database;
	readonly #app: App;
	readonly #statements = new Map<string, Statement>();
	readonly #routes = new Map<number, StoredRoute>();
	readonly #routeIds = new Map<string, number>();

	constructor(db: Database, app: App) {
		this.#db = db;
		this.#app = app;
	}

	/** Runs `work` on the ledgers as they are at one moment, so that its figures agree whatever others write meanwhile. */
	static snapshot<T>({ pi, codex }: Ledgers, work: () => T): Promise<T> {
		return retryWhileDatabaseLocked(() =>
			pi.#transaction("BEGIN", () => (codex ? codex.#transaction("BEGIN", work) : work())),
		);
	}

	/** A report has two ledgers open, and an error of one passes through the code that guards the other. */
	isErrorOfOtherLedger(error: unknown): boolean {
		return (failedLedgers.get(Object(error)) ?? this) !== this;
	}

	/** Notes that this ledger threw the error, unless one is noted already, and returns the error. */
	#tagError(error: unknown): unknown {
		if (!failedLedgers.has(Object(error))) failedLedgers.set(Object(error), this);
		return error;
	}

	#prepared(sql: string): Statement {
		const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
		this.#statements.set(sql, statement);
		return statement;
	}

	all<Result>(sql: string, ...values: Value[]): Result[] {
		try {
			return this.#prepared(sql).all(...values) as Result[];
		} catch (error) {
			throw this.#tagError(error);
		}
	}

	run(sql: string, ...values: Value[]): void {
		this.#prepared(sql).run(...values);
	}

	/** Runs `work` as one transaction. Every change belongs in one. */
	write<T>(work: () => T): Promise<T> {
		return retryWhileDatabaseLocked(() => this.#transaction("BEGIN IMMEDIATE", work));
	}

	#transaction<T>(begin: string, work: () => T): T {
		this.#db.exec(begin);
		try {
			const result = work();
			this.#db.exec("COMMIT");
			return result;
		} catch (error) {
			// Routes that this transaction added are gone again.
			this.#routes.clear();
			this.#routeIds.clear();
			try {
				this.#db.exec("ROLLBACK");
			} catch {
				// SQLite has rolled back by itself, as it does on a full disk.
			}
			throw this.#tagError(error);
		}
	}

	/** A JSON value from the `state` table, which holds all that is not a response: accounts, prices and so on. */
	get<T>(key: string): T | undefined {
		const [found] = this.all<{ json: string }>("SELECT json FROM state WHERE key = ?", key);
		return found && JSON.parse(found.json);
	}

	set(key: string, value: unknown): void {
		this.run("REPLACE INTO state VALUES (?, ?)", key, JSON.stringify(value));
	}

	/** Adds the rows that are not there yet, and returns the time of the earliest of them, or else `FOREVER`. */
	add({ id, project }: Session, rows: readonly Row[]): number {
		if (rows.length === 0) return FOREVER;
		const session = this.#findOrAddId("sessions", ["uuid", "project"], [id, project]);
		const insert = this.#prepared(ADD_RESPONSE);
		let earliest = FOREVER;
		let route: Route | undefined;
		let routeId = 0;
		// Neighbouring rows mostly share a slot, which is then written once for all of them.
		let slot: SlotAddition | undefined;
		for (const row of rows) {
			if (row.route !== route) routeId = this.#routeId(row.route);
			route = row.route;
			const { at, fingerprint, requests, input, output, cacheRead, cacheWrite, usd, missUsd } = row;
			const added = insert.run(
				at,
				fingerprint,
				routeId,
				session,
				requests,
				input,
				output,
				cacheRead,
				cacheWrite,
				usd,
				missUsd,
			);
			if (row.onlyPolled) this.run(ADD_POLL, at, fingerprint);
			if (!added.changes) continue;
			if (at < earliest) earliest = at;
			if (slot?.route === route && slotOf(slot.at) === slotOf(at)) addAmounts(slot, row);
			else {
				if (slot) this.#addToSlot(slot);
				slot = { ...row, session };
			}
		}
		if (slot) this.#addToSlot(slot);
		return earliest;
	}

	/** Removes the row with this identity, if there is one. */
	remove({ at, fingerprint }: Row): void {
		if (!this.#prepared("DELETE FROM responses WHERE at = ? AND fingerprint = ?").run(at, fingerprint).changes) return;
		// The slot is summed anew, since subtracting would leave floating-point remainders.
		const slot = slotOf(at);
		this.run("DELETE FROM slots WHERE at = ?", slot);
		for (const row of this.rows(slot, slot + SLOT)) this.#addToSlot(row);
	}

	clear(): void {
		this.#db.exec("DELETE FROM responses; DELETE FROM slots; DELETE FROM polls; DELETE FROM files");
	}

	/** The responses that began in `[from, to)`. */
	rows(from: number, to: number): StoredRow[] {
		return this.#read("SELECT * FROM responses WHERE at >= ? AND at < ?", from, to);
	}

	/** Sums that cover the responses which began in `[from, to)`. They are far fewer than the responses. */
	sums(from: number, to: number): Sum[] {
		const [first, last] = [slotOf(from + SLOT - 1), slotOf(to)];
		if (first >= last) return this.rows(from, to);
		const whole = this.#read<Sum>("SELECT * FROM slots WHERE at >= ? AND at < ?", first, last);
		return whole.concat(this.rows(from, first), this.rows(last, to));
	}

	/** Sums, by route, of the responses in `[from, to)` that only polled. */
	pollSums(from: number, to: number): Sum[] {
		return this.#read(
			`SELECT min(at) AS at, route, session, ${AMOUNTS.map((name) => `total(${name}) AS ${name}`)}
			FROM polls CROSS JOIN responses USING (at, fingerprint) WHERE at >= ? AND at < ? GROUP BY route`,
			from,
			to,
		);
	}

	/** The responses from one source that are not turns, from the quarter hour of `from` on. */
	nonTurnRows(source: Route["source"], from = 0): StoredRow[] {
		return this.#read(
			`SELECT responses.* FROM slots CROSS JOIN responses
			WHERE slots.at >= ? AND slots.route IN (SELECT id FROM routes WHERE source = ? AND kind != 'turn')
				AND responses.at >= slots.at AND responses.at < slots.at + ${SLOT}
				AND responses.route = slots.route AND responses.session = slots.session
			ORDER BY responses.at`,
			slotOf(from),
			source,
		);
	}

	firstResponseTime(): number | undefined {
		return this.all<{ at: number }>("SELECT at FROM responses ORDER BY at LIMIT 1")[0]?.at;
	}

	session(id: number): Session {
		return this.#rowById("SELECT uuid AS id, project FROM sessions WHERE sessions.id = ?", id);
	}

	close(): void {
		// Bun keeps the connection open for as long as one of its statements lives.
		for (const statement of this.#statements.values()) statement.finalize?.();
		this.#db.close();
	}

	#rowById<Result>(sql: string, id: number): Result {
		const [found] = this.all<Result>(sql, id);
		if (!found) throw this.#tagError(new Damage(`Row ${id} is missing.`));
		return found;
	}

	#read<Result extends Sum>(sql: string, ...values: Value[]): Result[] {
		const rows = this.all<Omit<Sum, "route"> & { route: number | Route }>(sql, ...values);
		for (const row of rows) row.route = this.#route(row.route as number);
		return rows as Result[];
	}

	#route(id: number): StoredRoute {
		const route = this.#routes.get(id) ?? {
			...this.#rowById<Route>(`SELECT ${ROUTE} FROM routes WHERE id = ?`, id),
			app: this.#app,
		};
		this.#routes.set(id, route);
		return route;
	}

	#routeId(route: Route): number {
		const values = ROUTE.map((column) => route[column]);
		const key = values.join("\0");
		const id = this.#routeIds.get(key) ?? this.#findOrAddId("routes", ROUTE, values);
		this.#routeIds.set(key, id);
		return id;
	}

	/** The id of the row with these values, which is added if there is none. */
	#findOrAddId(table: string, columns: readonly string[], values: Value[]): number {
		const added = this.#prepared(
			`INSERT OR IGNORE INTO ${table} (${columns}) VALUES (${placeholders(values.length)})`,
		).run(...values);
		if (added.changes) return Number(added.lastInsertRowid);
		const find = `SELECT id FROM ${table} WHERE (${columns}) = (${placeholders(values.length)})`;
		return Number(this.all<{ id: number }>(find, ...values)[0]?.id);
	}

	#addToSlot({ at, route, session, requests, input, output, cacheRead, cacheWrite, usd, missUsd }: SlotAddition): void {
		const add = this.#prepared(ADD_TO_SLOT);
		add.run(slotOf(at), this.#routeId(route), session, requests, input, output, cacheRead, cacheWrite, usd, missUsd);
	}
}
