/** The readings of the limits that earlier responses, in any session, have left in the ledger. */
import { existsSync } from "node:fs";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { accountHash } from "../../src/common/codex-login.ts";
import { listAccounts } from "../../src/usage/accounts.ts";
import type { Limit } from "../../src/usage/limits.ts";
import { ledgerPath, withLedger } from "../../src/usage/store.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";

export interface StoredLimits {
	accountId: string;
	limits: Limit[];
}

/** The limits of the model's account that have not reset since. Pi is asked for the login only if an account has some. */
export async function readStoredLimits(
	host: Host,
	ctx: ExtensionContext,
	model: Model<Api>,
): Promise<StoredLimits | undefined> {
	const path = ledgerPath(host.agentDir);
	const accounts = existsSync(path) ? await withLedger(path, listAccounts) : [];
	const holds = ({ resetAt }: Limit) => resetAt > Date.now();
	if (!accounts.some(({ limits }) => limits.some(holds))) return undefined;
	const { accountId } = await codexLogin(ctx, model);
	const account = accounts.find(({ key }) => key === accountHash(accountId));
	return { accountId, limits: account?.limits.filter(holds) ?? [] };
}
