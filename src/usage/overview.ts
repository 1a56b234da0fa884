/** An account's allowance and its spend in the current window: the figures of `pi-codex usage` and `/codex usage`. */
import { type Account, historyOwner } from "./accounts.ts";
import { DAY, iso, MINUTE, startOf, WEEK } from "./calendar.ts";
import { FOREVER, type Ledger, type Ledgers, type Sum } from "./ledger.ts";
import { type Limit, limitName } from "./limits.ts";
import { allowanceUse, type Costs, costsOf, type Totals, totalsBy, totalsOf, UNKNOWN } from "./totals.ts";
import { warningsFor } from "./warnings.ts";
import type { Window } from "./windows.ts";

export interface LimitView {
	/** `5-hour`, `weekly`, `30-day`…, after the feature's name if it is not an ordinary limit. */
	name: string;
	seconds: number;
	usedPercent: number;
	resetAt: string;
	observedAt: string;
	/** When it will be used up, at the rate since the window began. Absent if it lasts until the reset. */
	runsOutAt?: string;
}

export interface WindowView {
	start: string;
	/** For the current window, this is the predicted reset. */
	end: string;
	source: Window["source"];
	/** Whether it began before this account was first seen here. */
	partial: boolean;
	/** How much of the allowance was used. It is an estimate: the last reading, scaled by what was spent after it. */
	quotaPercent?: number;
}

export interface Comparison {
	usdPerDay: number;
	/** How far the current rate is above this earlier one. */
	changePercent: number;
}

export interface Overview {
	account?: string;
	plan?: string;
	limits: LimitView[];
	balance?: string;
	resetCredits?: number;
	/** Without a known window, the figures below are for the last seven days. */
	window?: WindowView;
	totals: Totals;
	models: (Totals & { key: string; quotaPercent?: number })[];
	/** What Codex CLI used in the same time. `totals`, `models`, `pace` and `costs` are Pi's alone. */
	codexCli?: Totals & { quotaPercent?: number };
	pace: { usdPerDay: number; previousWindow?: Comparison; previousMonth?: Comparison };
	costs: Costs;
	/** The part of the allowance that Pi's fast requests took beyond what standard ones would have. */
	fastModeQuotaPercent?: number;
	warnings: string[];
}

/** A rate over less time than this says nothing. */
const SHORTEST_SAMPLE = 60 * MINUTE;

/** Without an account, it covers all recorded usage. */
export function overviewOf(ledgers: Ledgers, account: Account | undefined, now = Date.now()): Overview {
	const { pi, codex } = ledgers;
	const belongs = accountFilter(pi, account);
	const readPi = (from: number, to: number) => pi.sums(from, to).filter(belongs);
	const last = account?.windows.at(-1);
	const current = last && last.resetAt > now ? last : undefined;
	const previous = current ? account?.windows.at(-2) : last;
	const from = current?.start ?? now - WEEK;
	const sums = readPi(from, FOREVER);
	const codexSums = codex?.sums(from, FOREVER).filter(belongs) ?? [];
	const totals = totalsOf(sums);
	const window = account && current && viewWindow(ledgers, account, current);
	const allUse = allowanceUse([...sums, ...codexSums]).total;
	// What has no price has no known share, which is not a share of zero.
	const quotaShare = (use: number) =>
		window?.quotaPercent !== undefined && use > 0 ? (window.quotaPercent * use) / allUse : undefined;
	const modelUse = (model: string) =>
		allowanceUse(sums.filter(({ route }) => (route.model || UNKNOWN) === model)).total;

	const recordsBegin = pi.firstResponseTime() ?? now;
	const perDay = (usd: number, start: number, end: number) =>
		(usd * DAY) / Math.max(SHORTEST_SAMPLE, end - Math.max(start, startOf("day", recordsBegin)));
	const usdPerDay = perDay(totals.usd, from, now);
	function compare(start: number, end: number): Comparison | undefined {
		const then = perDay(totalsOf(readPi(start, end)).usd, start, end);
		return then > 0 ? { usdPerDay: then, changePercent: (usdPerDay / then - 1) * 100 } : undefined;
	}

	const limits = [...(account?.limits ?? []), ...(account?.plan?.extraLimits ?? [])];
	return {
		account: account && shortHash(account.key),
		plan: account?.plan?.name,
		// A reading from before its reset says nothing about now.
		limits: limits.filter(({ resetAt }) => resetAt > now).map(viewLimit),
		balance: account?.plan?.balance,
		resetCredits: account?.plan?.resetCredits,
		window,
		totals,
		models: totalsBy(sums, ({ route }) => route.model).map((row) => ({
			...row,
			quotaPercent: quotaShare(modelUse(row.key)),
		})),
		codexCli:
			codexSums.length > 0
				? { ...totalsOf(codexSums), quotaPercent: quotaShare(allowanceUse(codexSums).total) }
				: undefined,
		pace: {
			usdPerDay,
			previousWindow: previous && compare(previous.start, previous.end ?? previous.resetAt),
			previousMonth: compare(startOf("month", now, -1), startOf("month", now)),
		},
		costs: costsOf(sums, pi.pollSums(from, FOREVER).filter(belongs)),
		fastModeQuotaPercent: quotaShare(allowanceUse(sums).fastMode),
		warnings: warningsFor(codex ? [pi, codex] : [pi], [...sums, ...codexSums], now),
	};
}

/** How reports name an account. */
export const shortHash = (accountHash: string) => accountHash.slice(0, 8);

/** Usage that names no account belongs to the owner of the history, and to any account until there is an owner. */
function accountFilter(pi: Ledger, account: Account | undefined): (sum: Sum) => boolean {
	if (!account) return () => true;
	const owner = historyOwner(pi) ?? account.key;
	return ({ route }) => (route.account || owner) === account.key;
}

export function viewWindow({ pi, codex }: Ledgers, account: Account, window: Window): WindowView {
	const { start, source, quota, end = window.resetAt } = window;
	const belongs = accountFilter(pi, account);
	const use = (from: number, to: number) =>
		allowanceUse([...pi.sums(from, to), ...(codex?.sums(from, to) ?? [])].filter(belongs)).total;
	// A partial window's reading includes spend that we never saw, so it cannot be scaled.
	const partial = start < account.since || source === "session-history";
	const useUntilReading = quota && !partial ? use(start, quota.at) : 0;
	const growth = quota && useUntilReading > 0 ? 1 + use(quota.at, end) / useUntilReading : 1;
	const quotaPercent = quota && Math.min(100, quota.usedPercent * growth);
	return { start: iso(start), end: iso(end), source, partial, quotaPercent };
}

function viewLimit({ name, seconds, usedPercent, resetAt, observedAt }: Limit & { name?: string }): LimitView {
	const elapsed = observedAt - (resetAt - seconds * 1000);
	const runsOutAt = observedAt + (elapsed * (100 - usedPercent)) / usedPercent;
	// One percent in a window's first minutes is rounding, not a rate.
	const isMeaningful = usedPercent < 100 && elapsed > 0 && (elapsed >= SHORTEST_SAMPLE || usedPercent >= 5);
	return {
		name: [name, limitName({ seconds })].filter(Boolean).join(" "),
		seconds,
		usedPercent,
		resetAt: iso(resetAt),
		observedAt: iso(observedAt),
		runsOutAt: isMeaningful && runsOutAt < resetAt ? iso(runsOutAt) : undefined,
	};
}
