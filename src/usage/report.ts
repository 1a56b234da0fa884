/** Usage over a span of time, grouped one way: the figures of `pi-codex usage analyse`. */
import { type Account, historyOwner, listAccounts } from "./accounts.ts";
import { dateText, periodNamer, timeText } from "./calendar.ts";
import { FOREVER, type Ledger, type Sum } from "./ledger.ts";
import type { Grouping } from "./names.ts";
import { type Overview, overviewOf, shortKey, viewWindow, type WindowView, warningsFor } from "./overview.ts";
import { type Costs, costsOf, type Totals, totalsBy, totalsOf, UNKNOWN } from "./totals.ts";

export interface Query {
	by: Grouping;
	from: number;
	/** Exclusive. */
	to: number;
	/** How the key of the one account to cover begins. */
	account?: string;
}

export type ReportRow = Totals & { key: string; project?: string; account?: string } & Partial<WindowView>;

export interface Report {
	by: Grouping;
	since: string | null;
	until: string | null;
	totals: Totals;
	/** Spans of time come oldest first, all else dearest first. */
	rows: ReportRow[];
	costs: Costs;
	/** The current window of the account that was seen last, or else the last seven days, whatever the span. */
	current: Overview;
	warnings: string[];
}

export const OUTSIDE_WINDOWS = "outside known windows";

/** The sums that a query covers, in any part of its span. */
export function selectSums(ledger: Ledger, query: Query, from = query.from, to = query.to): Sum[] {
	const sums = ledger.sums(Math.max(from, query.from), Math.min(to, query.to));
	const { account } = query;
	if (!account) return sums;
	const accountOf = accountNamer(ledger);
	return sums.filter((sum) => accountOf(sum).startsWith(account));
}

export function reportOf(ledger: Ledger, query: Query, sums: Sum[], now = Date.now()): Report {
	const accounts = listAccounts(ledger).filter(({ key }) => key.startsWith(query.account ?? ""));
	const accountOf = accountNamer(ledger);
	const mixed = accounts.length > 1 && query.by !== "account" && new Set(sums.map(accountOf)).size > 1;
	return {
		by: query.by,
		since: query.from > 0 ? dateText(query.from) : null,
		until: query.to < FOREVER ? dateText(query.to - 1) : null,
		totals: totalsOf(sums),
		rows: query.by === "window" ? windowRows(ledger, query, accounts) : groupRows(ledger, sums, query.by),
		costs: costsOf(sums),
		current: overviewOf(ledger, accounts[0], now),
		warnings: [
			...warningsFor(ledger, sums, now),
			...(mixed ? ["These totals cover several accounts. Tell them apart with --by account and --account."] : []),
		],
	};
}

export function groupRows(ledger: Ledger, sums: Sum[], by: Exclude<Grouping, "window">): ReportRow[] {
	switch (by) {
		case "day":
		case "week":
		case "month": {
			const name = periodNamer(by);
			return totalsBy(sums, ({ at }) => name(at)).sort((a, b) => (a.key < b.key ? -1 : 1));
		}
		case "project":
		case "session": {
			const sessions = new Map([...new Set(sums.map((sum) => sum.session))].map((id) => [id, ledger.session(id)]));
			if (by === "project") return totalsBy(sums, (sum) => sessions.get(sum.session)?.project ?? "");
			const projects = new Map([...sessions.values()].map(({ id, project }) => [id, project]));
			const rows = totalsBy(sums, (sum) => sessions.get(sum.session)?.id ?? "");
			return rows.map((row) => ({ ...row, project: projects.get(row.key) || UNKNOWN }));
		}
		case "account": {
			const accountOf = accountNamer(ledger);
			return totalsBy(sums, (sum) => shortKey(accountOf(sum)));
		}
		default:
			return totalsBy(sums, ({ route }) => route[by]);
	}
}

/** Until the history has an owner, it goes with the account that will claim it. */
function accountNamer(ledger: Ledger): (sum: Sum) => string {
	const owner = historyOwner(ledger) ?? listAccounts(ledger)[0]?.key ?? "";
	return ({ route }) => route.account || owner;
}

function windowRows(ledger: Ledger, query: Query, accounts: Account[]): ReportRow[] {
	const accountOf = accountNamer(ledger);
	const rows: ReportRow[] = [];
	const known = new Set(accounts.map(({ key }) => key));
	const outside = [selectSums(ledger, query).filter((sum) => !known.has(accountOf(sum)))];
	for (const account of accounts) {
		const read = (from: number, to: number) => selectSums(ledger, { ...query, account: account.key }, from, to);
		let reached = 0;
		for (const window of account.windows) {
			const [start, end] = [Math.max(reached, window.start), Math.max(reached, window.end ?? window.resetAt)];
			outside.push(read(reached, start));
			reached = Math.max(start, end);
			const totals = totalsOf(read(start, end));
			if (end <= query.from || start >= query.to || (!window.quota && totals.requests === 0)) continue;
			const view = viewWindow(ledger, account, window);
			const cut = start < query.from || Math.min(end, Date.now()) > query.to;
			rows.push({
				key: timeText(start),
				...totals,
				account: shortKey(account.key),
				...view,
				partial: view.partial || cut,
			});
		}
		outside.push(read(reached, FOREVER));
	}
	rows.sort((a, b) => (a.key < b.key ? -1 : 1));
	const rest = outside.flat();
	return rest.length > 0 ? [{ key: OUTSIDE_WINDOWS, ...totalsOf(rest) }, ...rows] : rows;
}
