/** A provider's login as Pi holds it, in the form that our own requests need. */
import { UserError } from "./errors.ts";
import { VERSION } from "./version.ts";

/** The login of any provider: a ChatGPT token, an API key, or only configured headers. */
export interface ProviderLogin {
	provider: string;
	baseUrl: string;
	token: string | undefined;
	/** The ChatGPT account. An API key has none. */
	accountId: string | undefined;
	/** All that a request needs: authorization, our user agent and the provider's configured headers, in lower case. */
	headers: Record<string, string>;
}

/** A ChatGPT login. Its headers also name the account and the originator. */
export interface CodexLogin extends ProviderLogin {
	/** Such as `https://chatgpt.com/backend-api`, without `/codex` or a trailing slash. */
	baseUrl: string;
	token: string;
	accountId: string;
}

export const CODEX_PROVIDER = "openai-codex";
export const CODEX_API = "openai-codex-responses";
export const CODEX_BASE_URL = "https://chatgpt.com/backend-api";
export const LOGIN_REMEDY = "In Pi, run /login and choose OpenAI Codex.";
export const RESIDENCY_HEADER = "x-openai-internal-codex-residency";
/** Cloudflare may challenge a request that has the default user agent of an HTTP library. */
export const USER_AGENT = `pi-codex/${VERSION}`;

export interface TokenClaims {
	chatgpt_account_id?: string;
	chatgpt_user_id?: string;
	chatgpt_plan_type?: string;
	chatgpt_account_is_fedramp?: boolean;
}

const AUTH_CLAIM = "https://api.openai.com/auth";

/** Empty when the token is not a JSON Web Token. */
function tokenPayload(token: string): Record<string, unknown> {
	try {
		return Object(JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64").toString()));
	} catch {
		return {};
	}
}

/** The account claims of an access token; none when it is not a ChatGPT token. */
export function tokenClaims(token: string): TokenClaims {
	return Object(tokenPayload(token)[AUTH_CLAIM]);
}

/** The header without which the backend refuses a workspace that is pinned to a region. Empty for other tokens. */
export function residencyHeader(token: string): Record<string, string> {
	const payload = tokenPayload(token);
	const claims = { ...payload, ...Object(payload[AUTH_CLAIM]) };
	const region = [claims.chatgpt_compute_residency, claims.chatgpt_data_residency].find(
		(value) => typeof value === "string" && /^[\w.-]+$/.test(value),
	);
	return region && region !== "no_constraint" ? { [RESIDENCY_HEADER]: region } : {};
}

type ConfiguredHeaders = Record<string, string | null | undefined>;

export function toProviderLogin(
	provider: string,
	baseUrl: string,
	token: string | undefined,
	configured: ConfiguredHeaders = {},
): ProviderLogin {
	const headers: Record<string, string> = { "user-agent": USER_AGENT };
	if (token) Object.assign(headers, { authorization: `Bearer ${token}` }, residencyHeader(token));
	for (const [name, value] of Object.entries(configured)) if (value) headers[name.toLowerCase()] = value;
	return { provider, baseUrl, token, accountId: tokenClaims(token ?? "").chatgpt_account_id, headers };
}

export function toCodexLogin(
	provider: string,
	baseUrl: string,
	token: string,
	configured?: ConfiguredHeaders,
): CodexLogin {
	const { headers, accountId = headers["chatgpt-account-id"] } = toProviderLogin(provider, baseUrl, token, configured);
	if (!accountId) throw new UserError(`The login of ${provider} names no ChatGPT account.`, LOGIN_REMEDY);
	return {
		provider,
		baseUrl: baseUrl.replace(/(\/codex(\/responses)?)?\/*$/, ""),
		token,
		accountId,
		headers: { originator: "pi", ...headers, authorization: `Bearer ${token}`, "chatgpt-account-id": accountId },
	};
}

/** How stored data names an account without holding its id. */
export function accountHash(accountId: string): string {
	return process.getBuiltinModule("node:crypto").hash("sha256", accountId);
}
