/** A ChatGPT login for an account that exists only on the loopback backend. */

export function loopbackToken(accountId = "loopback-account", moreClaims: object = {}): string {
	const part = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64");
	const claims = { chatgpt_account_id: accountId, chatgpt_user_id: "loopback-user", chatgpt_plan_type: "pro" };
	return `${part({ alg: "none" })}.${part({ exp: 4_102_444_800, "https://api.openai.com/auth": { ...claims, ...moreClaims } })}.unsigned`;
}

/** The provider's entry in Pi's `auth.json`. */
export function loopbackAuth(accountId = "loopback-account", moreClaims: object = {}) {
	return {
		type: "oauth",
		access: loopbackToken(accountId, moreClaims),
		refresh: "unused",
		expires: 4_102_444_800_000,
		accountId,
	};
}
