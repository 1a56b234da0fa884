/** What the usage endpoint says after a request was refused for lack of quota. */
import { type CodexLogin, tokenClaims } from "../common/codex-login.ts";
import { isRecord } from "../common/values.ts";
import { fetchUsage, limitsOf } from "./backend.ts";
import type { Limit } from "./limits.ts";

export interface QuotaStatus {
	/** The backend says outright that ordinary requests are still refused. */
	blocked: boolean;
	/** When the last of the limits that are used up resets. */
	resetAt: number | undefined;
	limits: Limit[];
	resetCredits: number;
	/** The model may be exchanged for Luna Reserve. A Reserve limit that merely shows in the reply is no such offer. */
	reserveOffered: boolean;
	/** A session on Luna Reserve can go back to its ordinary model. */
	canLeaveReserve: boolean;
}

export async function fetchQuotaStatus(login: CodexLogin, modelId: string, signal?: AbortSignal): Promise<QuotaStatus> {
	const { chatgpt_account_id: account, chatgpt_user_id: user, chatgpt_account_is_fedramp } = tokenClaims(login.token);
	const mayUseReserve = Boolean(account && user && !chatgpt_account_is_fedramp);
	const headers = mayUseReserve ? { "x-openai-codex-luna-reserve": "1" } : undefined;
	const reply = await fetchUsage(login, { headers, signal });
	// What it says about Reserve holds only for the very account and user of the token.
	const isAboutReserve = mayUseReserve && reply.account_id === account && reply.user_id === user;

	const { rate_limit_upsell: upsell, credits } = reply;
	const allowed = reply.rate_limit?.allowed;
	const hasCredits = credits?.has_credits === true || credits?.unlimited === true;
	const blocked = (allowed === false && !hasCredits) || reply.spend_control?.reached === true;
	const limits = limitsOf(reply.rate_limit, Date.now());
	const resets = limits.filter(({ usedPercent }) => usedPercent >= 100).map(({ resetAt }) => resetAt);
	const offer = isRecord(upsell) && upsell.banner_type === "luna_reserve" ? upsell : undefined;
	return {
		blocked,
		resetAt: resets.length > 0 ? Math.max(...resets) : undefined,
		limits,
		resetCredits: reply.rate_limit_reset_credits?.available_count ?? 0,
		reserveOffered: isAboutReserve && offer !== undefined && (offer.blocked_model_slug ?? modelId) === modelId,
		canLeaveReserve:
			isAboutReserve && allowed !== undefined && !blocked && upsell == null && reply.rate_limit_reached_type == null,
	};
}
