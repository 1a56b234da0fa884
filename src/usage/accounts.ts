/** What the ledger knows about each account besides its responses. */
import type { Ledger } from "./ledger.ts";
import { type Limit, newestLimits } from "./limits.ts";
import { advanceWindows, trackedLimit, type Window } from "./windows.ts";

/** What only the usage endpoint tells. */
export interface Plan {
	name?: string;
	/** Limits of single models or features, such as `gpt-reserve`. */
	extraLimits: (Limit & { name: string })[];
	/** Bought credits, as the backend words the balance. */
	balance?: string;
	resetCredits?: number;
}

export interface Account {
	/** SHA-256 of the account id, as in `codex-usage.json`. */
	key: string;
	/** When pi-codex first saw this account. */
	since: number;
	/** When pi-codex last saw this account. */
	seenAt: number;
	limits: Limit[];
	windows: Window[];
	plan?: Plan;
	/** When a reset credit was last spent. */
	redeemedAt?: number;
	/** A redemption that got no answer. Its id is sent again, so that it cannot spend a second credit. */
	redeeming?: { requestId: string; creditId?: string };
}

const OWNER = "historyOwner";

/** All known accounts, starting with the one that was seen last. */
export function listAccounts(ledger: Ledger): Account[] {
	return ledger
		.all<{ json: string }>("SELECT json FROM state WHERE key LIKE 'account:%'")
		.map(({ json }): Account => JSON.parse(json))
		.sort((a, b) => b.seenAt - a.seenAt);
}

export function readAccount(ledger: Ledger, key: string, at = Date.now()): Account {
	return ledger.get<Account>(`account:${key}`) ?? { key, since: at, seenAt: at, limits: [], windows: [] };
}

export function changeAccount(ledger: Ledger, key: string, at: number, change?: (account: Account) => void): Account {
	const account = readAccount(ledger, key, at);
	account.seenAt = Math.max(account.seenAt, at);
	change?.(account);
	ledger.set(`account:${key}`, account);
	return account;
}

/** Takes in readings of the account's ordinary limits. A limit that has no new reading keeps its last one. */
export function observeLimits(account: Account, limits: readonly Limit[]): void {
	account.limits = newestLimits([...limits, ...account.limits]);
	const tracked = trackedLimit(account.limits);
	if (tracked && limits.includes(tracked))
		account.windows = advanceWindows(account.windows, tracked, account.redeemedAt);
}

/** The account that usage from session files belongs to, since they name none. */
export function historyOwner(ledger: Ledger): string | undefined {
	return ledger.get<string>(OWNER);
}

/** Does nothing once the history has an owner. */
export function assignHistoryOwner(ledger: Ledger, key: string): void {
	if (!historyOwner(ledger)) ledger.set(OWNER, key);
}
