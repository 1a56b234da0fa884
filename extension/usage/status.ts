/** The limits for the top of `/codex status`. */
import { existsSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { accountHash, CODEX_API } from "../../src/common/codex-login.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { within } from "../../src/common/values.ts";
import { readAccount } from "../../src/usage/accounts.ts";
import { staleReadingText } from "../../src/usage/calendar.ts";
import { type Limit, limitLine } from "../../src/usage/limits.ts";
import { ledgerPath, withLedger } from "../../src/usage/store.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";

/** Pi may have to renew the login, and another process may hold the ledger. The status does not wait long for either. */
const PATIENCE_MS = 3000;

export async function describeLimits(host: Host, ctx: ExtensionContext, flush: () => Promise<void>): Promise<string[]> {
	if (ctx.model?.api !== CODEX_API) return [];

	async function readLimits(): Promise<Limit[]> {
		const [{ accountId }] = await Promise.all([codexLogin(ctx), flush()]);
		const path = ledgerPath(host.agentDir);
		return existsSync(path) ? withLedger(path, (ledger) => readAccount(ledger, accountHash(accountId)).limits) : [];
	}

	try {
		const limits = (await within(PATIENCE_MS, readLimits())) ?? [];
		const now = Date.now();
		const lines = limits
			.filter(({ resetAt }) => resetAt > now)
			.map((limit) => [limitLine(limit, now), staleReadingText(limit.observedAt, now)].filter(Boolean).join(", "));
		return lines.length > 0 ? lines : ["Limits: not reported yet. /codex usage asks for them."];
	} catch (error) {
		return [`Limits: unknown. ${errorMessage(error)}`];
	}
}
