/** Who a session is within a family of agents that share notes and history. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ContextAgentBinding, ContextAgentIdentity } from "../../api/context-sharing.ts";
import { UserError } from "../../common/errors.ts";
import { AGENT_ENTRY, fieldsOf, isCustom } from "../entries.ts";

export const ROOT_AGENT = "/root";
export const AGENT_PATH = /^\/root(\/[\w-]+)*$/;

/** The identity belongs to the session, not to a branch. A fork has another id, so it starts a family of its own. */
export function identityOf({ sessionManager }: Pick<ExtensionContext, "sessionManager">): ContextAgentIdentity {
	const threadId = sessionManager.getSessionId();
	const entry = sessionManager
		.getEntries()
		.find((at) => isCustom(at, AGENT_ENTRY) && fieldsOf(at).threadId === threadId);
	return entry
		? { ...parseBinding(fieldsOf(entry)), threadId }
		: { protocol: 1, sessionId: threadId, threadId, agentName: ROOT_AGENT };
}

export function parseBinding(value: unknown): ContextAgentBinding {
	const { protocol, sessionId, agentName, storage, accountScope, routing } = (value ?? {}) as ContextAgentBinding;
	const checks = {
		protocol: protocol === 1,
		sessionId: typeof sessionId === "string" && sessionId !== "",
		agentName: typeof agentName === "string" && AGENT_PATH.test(agentName),
		storage: storage === "session" || storage === "remote",
		accountScope: storage !== "remote" || /^[a-f0-9]{64}$/.test(String(accountScope)),
	};
	const bad = Object.entries(checks).find(([, holds]) => !holds);
	if (bad) throw new UserError(`The shared context binding has no valid ${bad[0]}.`);
	const optional = { ...(accountScope && { accountScope }), ...(routing !== undefined && { routing }) };
	return { protocol, sessionId, agentName, storage, ...optional };
}
