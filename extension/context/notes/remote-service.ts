/** Calls Codex's history and notes service. A failure is an error: no other storage steps in. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { fetchBackend } from "../../../src/common/backend-fetch.ts";
import type { CodexLogin } from "../../../src/common/codex-login.ts";
import { accountHash } from "../../../src/common/codex-login.ts";
import { errorMessage, UserError } from "../../../src/common/errors.ts";
import { isRecord } from "../../../src/common/values.ts";
import type { Namespace, Params } from "../../../src/context/notes/actions.ts";
import { identityOf } from "../../../src/context/notes/identity.ts";
import { ENCRYPTED_FIELDS } from "../../../src/context/notes/namespaces.ts";
import { codexLogin } from "../../host/login.ts";

const TIMEOUT_MS = 35_000;

/** The login, with the hash of its account as `scope`. Throws if `expected` is given and is another hash. */
export async function familyLogin(
	ctx: ExtensionContext,
	expected: string | undefined,
): Promise<CodexLogin & { scope: string }> {
	const login = await codexLogin(ctx);
	const scope = accountHash(login.accountId);
	if (expected && scope !== expected)
		throw new UserError("This shared context belongs to another Codex account.", "Log in to that account with /login.");
	return { ...login, scope };
}

export interface RemoteOptions {
	signal?: AbortSignal;
	/** The model wrote the arguments, and encrypted those whose schema asks for that. */
	encrypted?: boolean;
}

export async function callRemote(
	ctx: ExtensionContext,
	namespace: Namespace,
	{ action, ...fields }: Params,
	{ signal, encrypted }: RemoteOptions,
): Promise<Record<string, unknown>> {
	const { sessionId, agentName, accountScope } = identityOf(ctx);
	const login = await familyLogin(ctx, accountScope);
	const policy = action === "thread_hint" ? { mode: "bytes", limit: 4000 } : { mode: "tokens", limit: 10_000 };
	const hasEncryptedField = encrypted && ENCRYPTED_FIELDS.some((field) => field in fields);
	try {
		const { ok, status, reason, json } = await fetchBackend(login, `codex/alpha/${namespace}/v2/${action}`, {
			headers: {
				"x-openai-tool-output-truncation-policy": JSON.stringify(policy),
				...(hasEncryptedField && { "x-openai-encrypted-tool-arguments": "true" }),
			},
			body: { ...fields, context: { session_id: sessionId, current_agent_name: agentName } },
			timeoutMs: TIMEOUT_MS,
			signal,
		});
		if (!ok) throw new Error(`HTTP ${status} ${reason}`.trim());
		if (json === undefined) throw new Error("the answer is not JSON");
		return isRecord(json) ? json : { result: json };
	} catch (error) {
		signal?.throwIfAborted();
		throw new UserError(`Remote ${namespace} ${action} failed: ${errorMessage(error)}`);
	}
}
