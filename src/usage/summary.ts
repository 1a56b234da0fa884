/** The usage line on the command line's home screen. */
import { existsSync } from "node:fs";
import { listAccounts } from "./accounts.ts";
import { timeText } from "./calendar.ts";
import { percent, spend } from "./format.ts";
import { overviewOf } from "./overview.ts";
import { ledgerPath, withLedger } from "./store.ts";

/** One line for the home screen, from the ledger as it stands. Undefined when there is nothing to say. */
export async function windowSummary(agentDir: string): Promise<string | undefined> {
	const path = ledgerPath(agentDir);
	if (!existsSync(path)) return undefined;
	const { window, totals, limits } = await withLedger(path, (pi) => overviewOf({ pi }, listAccounts(pi)[0]));
	if (!window) return totals.requests > 0 ? `${spend(totals)} in the last 7 days` : undefined;
	const limit = limits.find(({ resetAt }) => resetAt === window.end);
	const used = limit ? `, ${percent(limit.usedPercent)} used` : "";
	return `${spend(totals)} in this window${used}, resets ${timeText(Date.parse(window.end))}`;
}
