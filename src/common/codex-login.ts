/** A ChatGPT login as Pi holds it, ready for the Codex backend's other endpoints. */
import { UserError } from "./errors.ts";

export interface CodexLogin {
	provider: string;
	/** Such as `https://chatgpt.com/backend-api`, without `/codex` or a trailing slash. */
	baseUrl: string;
	token: string;
	accountId: string;
	/** Authorization, account and originator, with the provider's configured headers. */
	headers: Record<string, string>;
}

export const CODEX_PROVIDER = "openai-codex";
export const CODEX_API = "openai-codex-responses";
export const CODEX_BASE_URL = "https://chatgpt.com/backend-api";
export const LOGIN_REMEDY = "In Pi, run /login and choose OpenAI Codex.";

export interface TokenClaims {
	chatgpt_account_id?: string;
	chatgpt_user_id?: string;
	chatgpt_plan_type?: string;
	chatgpt_account_is_fedramp?: boolean;
}

/** The account claims of an access token; none when it is not a ChatGPT token. */
export function tokenClaims(token: string): TokenClaims {
	try {
		return JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64").toString())["https://api.openai.com/auth"] ?? {};
	} catch {
		return {};
	}
}

export function toCodexLogin(
	provider: string,
	baseUrl: string,
	token: string,
	configured: Record<string, string | null | undefined> = {},
): CodexLogin {
	const headers: Record<string, string> = { originator: "pi" };
	for (const [name, value] of Object.entries(configured)) if (value) headers[name.toLowerCase()] = value;
	const accountId = tokenClaims(token).chatgpt_account_id ?? headers["chatgpt-account-id"];
	if (!accountId) throw new UserError(`The login of ${provider} names no ChatGPT account.`, LOGIN_REMEDY);
	return {
		provider,
		baseUrl: baseUrl.replace(/(\/codex(\/responses)?)?\/*$/, ""),
		token,
		accountId,
		headers: { ...headers, authorization: `Bearer ${token}`, "chatgpt-account-id": accountId },
	};
}

/** How stored data names an account without holding its id. */
export function accountKey(accountId: string): string {
	return process.getBuiltinModule("node:crypto").hash("sha256", accountId);
}
