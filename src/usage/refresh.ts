/** Gets the figures of `pi-codex usage` and `/codex usage`: asks the backend, and imports the sessions meanwhile. */
import { accountHash, type CodexLogin } from "../common/codex-login.ts";
import { explainError } from "../common/errors.ts";
import { assignHistoryOwner, changeAccount, listAccounts, observeLimits } from "./accounts.ts";
import { fetchUsage, limitsOf, planOf, type UsageReply } from "./backend.ts";
import type { ImportOptions } from "./import/import.ts";
import { Ledger } from "./ledger.ts";
import { type LedgerPlaces, withImportedLedgers } from "./ledgers.ts";
import type { Limit } from "./limits.ts";
import { type Overview, overviewOf } from "./overview.ts";
import { isCustomRoute } from "./rows.ts";
import { CUSTOM_ROUTE_WARNING } from "./warnings.ts";

export interface RefreshOptions extends ImportOptions {
	places: LedgerPlaces;
	/** Throws when there is no login. One that must not be sent still names the account, and `unusable` says why. */
	login(): Promise<CodexLogin & { unusable?: Error }>;
	/** Receives the limits that the backend has just reported. */
	onLimits?(login: CodexLogin, limits: Limit[]): void;
}

export interface CurrentUsage extends Overview {
	/** Why the limits are not fresh from the backend. */
	problem?: string;
}

interface Answer {
	login?: CodexLogin;
	reply?: UsageReply;
	problem?: string;
	at: number;
}

export function refreshUsage(options: RefreshOptions): Promise<CurrentUsage> {
	const answer = askBackend(options);
	return withImportedLedgers(options.places, options, async (ledgers, problems) => {
		const { pi } = ledgers;
		const { login, reply, problem, at } = await answer;
		const account = login ? await pi.write(() => recordAnswer(pi, login, reply, at)) : listAccounts(pi)[0];
		const overview = await Ledger.snapshot(ledgers, () => overviewOf(ledgers, account));
		const custom = login && isCustomRoute(login) ? [CUSTOM_ROUTE_WARNING] : [];
		return { ...overview, warnings: [...new Set([...custom, ...overview.warnings, ...problems])], problem };
	});
}

async function askBackend(options: RefreshOptions): Promise<Answer> {
	let login: Awaited<ReturnType<RefreshOptions["login"]>> | undefined;
	try {
		login = await options.login();
		if (login.unusable) throw login.unusable;
		const reply = await fetchUsage(login);
		const at = Date.now();
		options.onLimits?.(login, limitsOf(reply.rate_limit, at));
		return { login, reply, at };
	} catch (error) {
		return { login, problem: explainError(error), at: Date.now() };
	}
}

function recordAnswer(ledger: Ledger, login: CodexLogin, reply: UsageReply | undefined, at: number) {
	const key = accountHash(login.accountId);
	assignHistoryOwner(ledger, key);
	return changeAccount(ledger, key, at, (account) => {
		if (!reply) return;
		account.plan = planOf(reply, at);
		// The reply is complete: a limit that it leaves out is gone.
		account.limits = account.limits.filter(({ observedAt }) => observedAt > at);
		observeLimits(account, limitsOf(reply.rate_limit, at));
	});
}
