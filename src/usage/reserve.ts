/** What the backend authorizes about Luna Reserve. A reserve limit that merely shows in the usage is no authorization. */
import { type CodexLogin, tokenClaims } from "../common/codex-login.ts";
import { isRecord } from "../common/values.ts";
import { fetchUsage } from "./backend.ts";

export interface ReserveStatus {
	/** The model may be exchanged for Reserve. */
	offered: boolean;
	/** Ordinary quota can be used again. */
	recovered: boolean;
}

export async function reserveStatus(login: CodexLogin, modelId: string): Promise<ReserveStatus> {
	const { chatgpt_account_id: account, chatgpt_user_id: user, chatgpt_account_is_fedramp } = tokenClaims(login.token);
	const neither = { offered: false, recovered: false };
	if (!account || !user || chatgpt_account_is_fedramp) return neither;
	const reply = await fetchUsage(login, { "x-openai-codex-luna-reserve": "1" });
	if (reply.account_id !== account || reply.user_id !== user) return neither;

	const { rate_limit_upsell: upsell, credits } = reply;
	const allowed = reply.rate_limit?.allowed;
	const usable = allowed !== undefined && (allowed || credits?.has_credits === true || credits?.unlimited === true);
	return {
		offered:
			isRecord(upsell) && upsell.banner_type === "luna_reserve" && (upsell.blocked_model_slug ?? modelId) === modelId,
		recovered: usable && upsell == null && reply.rate_limit_reached_type == null && !reply.spend_control?.reached,
	};
}
