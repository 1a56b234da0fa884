/** Usage over a span of time, grouped one way: the figures of `pi-codex usage analyse`. */
import { type Account, historyOwner, listAccounts } from "./accounts.ts";
import { dateText, periodNamer, timeText } from "./calendar.ts";
import { FOREVER, type Ledger, type Ledgers, type Sum } from "./ledger.ts";
import { APPS, type App, type Grouping } from "./names.ts";
import { type Overview, overviewOf, shortHash, viewWindow, type WindowView } from "./overview.ts";
import type { Session } from "./rows.ts";
import { allowanceUse, type Costs, costsOf, type Totals, totalsBy, totalsOf, UNKNOWN } from "./totals.ts";
import { warningsFor } from "./warnings.ts";

export interface Query {
	by: Grouping;
	app: App | "all";
	from: number;
	/** Exclusive. */
	to: number;
	/** Covers only the account whose hash begins with this. */
	account?: string;
}

export type ReportRow = Totals & { key: string; project?: string; account?: string } & Partial<WindowView>;

export interface Report {
	by: Grouping;
	app: App | "all";
	since: string | null;
	until: string | null;
	totals: Totals;
	/** Spans of time come oldest first, all else dearest first. */
	rows: ReportRow[];
	costs: Costs;
	/** The requests whose reply only polled a shell session or a cell. */
	polling: Totals;
	/** What Codex CLI used in the same span, when the report leaves that out. */
	codexCli?: Totals;
	/** The current window of the account that was seen last, or else the last seven days, whatever the span. */
	current: Overview;
	warnings: string[];
}

export const OUTSIDE_WINDOWS = "outside known windows";

const ledgersOf = (ledgers: Ledgers, app: Query["app"]) =>
	(app === "all" ? APPS : [app]).flatMap((each) => ledgers[each] ?? []);

function keepAccount(ledgers: Ledgers, sums: Sum[], account: string | undefined): Sum[] {
	if (!account) return sums;
	const accountOf = accountNamer(ledgers);
	return sums.filter((sum) => accountOf(sum).startsWith(account));
}

/** The sums that a query covers. `from` and `to` narrow its span further. */
export function selectSums(ledgers: Ledgers, query: Query, from = query.from, to = query.to): Sum[] {
	const read = (ledger: Ledger) => ledger.sums(Math.max(from, query.from), Math.min(to, query.to));
	return keepAccount(ledgers, ledgersOf(ledgers, query.app).flatMap(read), query.account);
}

/** `sums` is what `selectSums` gave for this query. The caller passes it in, because the charts need it too. */
export function reportOf(ledgers: Ledgers, query: Query, sums: Sum[], now = Date.now()): Report {
	const accounts = listAccounts(ledgers.pi).filter(({ key }) => key.startsWith(query.account ?? ""));
	const accountOf = accountNamer(ledgers);
	const mixesAccounts = accounts.length > 1 && query.by !== "account" && new Set(sums.map(accountOf)).size > 1;
	const covered = ledgersOf(ledgers, query.app);
	const pollSums = keepAccount(
		ledgers,
		covered.flatMap((ledger) => ledger.pollSums(query.from, query.to)),
		query.account,
	);
	const codexSums = query.app === "pi" ? selectSums(ledgers, { ...query, app: "codex" }) : [];
	return {
		by: query.by,
		app: query.app,
		since: query.from > 0 ? dateText(query.from) : null,
		until: query.to < FOREVER ? dateText(query.to - 1) : null,
		totals: totalsOf(sums),
		rows: query.by === "window" ? windowRows(ledgers, query, accounts) : groupRows(ledgers, sums, query.by),
		costs: costsOf(sums, pollSums),
		polling: totalsOf(pollSums),
		codexCli: codexSums.length > 0 ? totalsOf(codexSums) : undefined,
		current: overviewOf(ledgers, accounts[0], now),
		warnings: [
			...warningsFor(covered, sums, now),
			...(mixesAccounts
				? ["These totals cover several accounts. Tell them apart with --by account and --account."]
				: []),
		],
	};
}

export function groupRows(ledgers: Ledgers, sums: Sum[], by: Exclude<Grouping, "window">): ReportRow[] {
	switch (by) {
		case "day":
		case "week":
		case "month": {
			const name = periodNamer(by);
			return totalsBy(sums, ({ at }) => name(at)).sort((a, b) => (a.key < b.key ? -1 : 1));
		}
		case "project":
		case "session": {
			const sessionOf = sessionFinder(ledgers);
			if (by === "project") return totalsBy(sums, (sum) => sessionOf(sum).project);
			const projects = new Map(sums.map(sessionOf).map(({ id, project }) => [id, project]));
			return totalsBy(sums, (sum) => sessionOf(sum).id).map((row) => ({
				...row,
				project: projects.get(row.key) || UNKNOWN,
			}));
		}
		case "account": {
			const accountOf = accountNamer(ledgers);
			return totalsBy(sums, (sum) => shortHash(accountOf(sum)));
		}
		default:
			return totalsBy(sums, ({ route }) => route[by]);
	}
}

/** Looks each session up once. */
function sessionFinder(ledgers: Ledgers): (sum: Sum) => Session {
	const found = { pi: new Map<number, Session>(), codex: new Map<number, Session>() };
	return ({ route: { app }, session: id }) => {
		const session = found[app].get(id) ?? (ledgers[app] as Ledger).session(id);
		found[app].set(id, session);
		return session;
	};
}

/** Usage that names no account goes to the history's owner, or until there is one, to the account that was seen last. */
function accountNamer({ pi }: Ledgers): (sum: Sum) => string {
	const owner = historyOwner(pi) ?? listAccounts(pi)[0]?.key ?? "";
	return ({ route }) => route.account || owner;
}

/** The part of a window's quota that goes with the spend in `shown`. `all` is every app's spend in the whole window. */
function quotaShare(
	windowPercent: number | undefined,
	shown: Sum[],
	all: Sum[],
	app: Query["app"],
): number | undefined {
	if (windowPercent === undefined) return undefined;
	// Quota that no recorded request explains was used on another device. It is not put down to Codex CLI.
	if (shown.length === all.length && (all.length > 0 || app !== "codex")) return windowPercent;
	const use = allowanceUse(shown).total;
	// What has no price has no known share, which is not a share of zero.
	if (use === 0) return totalsOf(shown).unpriced > 0 ? undefined : 0;
	return (windowPercent * use) / allowanceUse(all).total;
}

function windowRows(ledgers: Ledgers, query: Query, accounts: Account[]): ReportRow[] {
	const accountOf = accountNamer(ledgers);
	const rows: ReportRow[] = [];
	const known = new Set(accounts.map(({ key }) => key));
	const outside = [selectSums(ledgers, query).filter((sum) => !known.has(accountOf(sum)))];
	for (const account of accounts) {
		const read = (from: number, to: number) => selectSums(ledgers, { ...query, account: account.key }, from, to);
		let reached = 0;
		for (const window of account.windows) {
			const [start, end] = [Math.max(reached, window.start), Math.max(reached, window.end ?? window.resetAt)];
			outside.push(read(reached, start));
			reached = Math.max(start, end);
			const sums = read(start, end);
			const totals = totalsOf(sums);
			if (end <= query.from || start >= query.to || (!window.quota && totals.requests === 0)) continue;
			const view = viewWindow(ledgers, account, window);
			const cut = start < query.from || Math.min(end, Date.now()) > query.to;
			const everyApp: Query = { ...query, app: "all", account: account.key, from: start, to: end };
			rows.push({
				key: timeText(start),
				...totals,
				account: shortHash(account.key),
				...view,
				partial: view.partial || cut,
				quotaPercent: quotaShare(view.quotaPercent, sums, selectSums(ledgers, everyApp), query.app),
			});
		}
		outside.push(read(reached, FOREVER));
	}
	rows.sort((a, b) => (a.key < b.key ? -1 : 1));
	const rest = outside.flat();
	return rest.length > 0 ? [{ key: OUTSIDE_WINDOWS, ...totalsOf(rest) }, ...rows] : rows;
}
