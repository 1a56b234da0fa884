/** Calls Codex's history and notes service. A failure is an error: no other storage steps in. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { CodexLogin } from "../../src/common/codex-login.ts";
import { accountKey } from "../../src/common/codex-login.ts";
import { errorMessage, UserError } from "../../src/common/errors.ts";
import { isRecord } from "../../src/common/values.ts";
import type { Namespace, Params } from "../../src/context/contract.ts";
import { identityOf } from "../../src/context/identity.ts";
import { ENCRYPTED_FIELDS } from "../../src/context/remote.ts";
import { codexLogin } from "../host/login.ts";

const TIMEOUT_MS = 35_000;

/** The login and its scope, which must be `expected` if that is given. */
export async function familyLogin(
	ctx: ExtensionContext,
	expected: string | undefined,
): Promise<CodexLogin & { scope: string }> {
	const login = await codexLogin(ctx);
	const scope = accountKey(login.accountId);
	if (expected && scope !== expected)
		throw new UserError("This shared context belongs to another Codex account.", "Log in to that account with /login.");
	return { ...login, scope };
}

/** `fromModel` arguments were encrypted by the model that wrote them. */
export async function callRemote(
	ctx: ExtensionContext,
	namespace: Namespace,
	{ action, ...fields }: Params,
	{ signal, fromModel }: { signal?: AbortSignal; fromModel?: boolean },
): Promise<Record<string, unknown>> {
	const { sessionId, agentName, accountScope } = identityOf(ctx);
	const login = await familyLogin(ctx, accountScope);
	const policy = action === "thread_hint" ? { mode: "bytes", limit: 4000 } : { mode: "tokens", limit: 10_000 };
	const encrypted = fromModel && ENCRYPTED_FIELDS.some((field) => field in fields);
	try {
		const response = await fetch(`${login.baseUrl}/codex/alpha/${namespace}/v2/${action}`, {
			method: "POST",
			headers: {
				...login.headers,
				"content-type": "application/json",
				"x-openai-tool-output-truncation-policy": JSON.stringify(policy),
				...(encrypted && { "x-openai-encrypted-tool-arguments": "true" }),
			},
			body: JSON.stringify({ ...fields, context: { session_id: sessionId, current_agent_name: agentName } }),
			signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(signal ? [signal] : [])]),
		});
		if (!response.ok) throw new Error(`HTTP ${response.status} ${(await response.text()).slice(0, 300)}`.trim());
		const result: unknown = await response.json();
		return isRecord(result) ? result : { result };
	} catch (error) {
		signal?.throwIfAborted();
		throw new UserError(`Remote ${namespace} ${action} failed: ${errorMessage(error)}`);
	}
}
