/** Joins sessions into a family of agents, and routes each `history` or `notes` call to the member that it is about. */
import { isDeepStrictEqual } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type {
	ContextAgentIdentity,
	ContextRouter,
	ContextSharingService,
	SharedContextResult,
} from "../../../src/api/context-sharing.ts";
import { UserError } from "../../../src/common/errors.ts";
import { isRecord } from "../../../src/common/values.ts";
import { AGENT_ENTRY, NOTE_ENTRY } from "../../../src/context/entries.ts";
import type { Namespace } from "../../../src/context/notes/actions.ts";
import { identityOf, parseBinding, ROOT_AGENT } from "../../../src/context/notes/identity.ts";
import { checkParams, targetAgent } from "../../../src/context/notes/params.ts";
import type { Host } from "../../host/host.ts";
import { lookUpHere, lookUpRemotely } from "./lookup.ts";
import { canCreateChild, describeMember, STORAGE_NAMES } from "./membership.ts";
import { familyLogin, type RemoteOptions } from "./remote-service.ts";

export interface Family extends Pick<ContextSharingService, "verify" | "createChild" | "bind" | "execute"> {
	/** Runs the model's call here, remotely, or in the family member that it names. */
	runCall(
		ctx: ExtensionContext,
		namespace: Namespace,
		input: Record<string, unknown>,
		options: RemoteOptions,
	): Promise<SharedContextResult>;
}

const NO_ROUTER = "Sharing Local or Tree storage needs a router from the subagent extension, and none is registered.";

/** The hash of the account that is logged in. Rejects if `expected` is given and is another hash. */
async function accountScope(ctx: ExtensionContext, expected: string | undefined): Promise<string> {
	return (await familyLogin(ctx, expected)).scope;
}

export function createFamily(host: Host, currentRouter: () => ContextRouter | undefined): Family {
	function requireIdentity(ctx: ExtensionContext) {
		const identity = describeMember(host, ctx);
		if (!identity) throw new UserError("Shared context needs notes and history. Choose them in /codex context.");
		return identity;
	}

	/** Whether the session has this identity already. Throws when it cannot take it. */
	function isBound(ctx: ExtensionContext, identity: ContextAgentIdentity): boolean {
		const current = requireIdentity(ctx);
		if (identityOf(ctx).storage) {
			if (isDeepStrictEqual(current, identity)) return true;
			throw new UserError("This session already belongs to a family and cannot be bound again.");
		}
		if (identity.storage && current.storage !== identity.storage)
			throw new UserError(`The binding needs ${STORAGE_NAMES[identity.storage]} storage in the child too.`);
		const used = ctx.sessionManager
			.getEntries()
			.some((at) =>
				at.type === "message" ? at.message.role !== "system" : at.type === "custom" && at.customType === NOTE_ENTRY,
			);
		if (used || !ctx.isIdle()) throw new UserError("Only a fresh, idle session can be bound, before its first task.");
		if (identity.storage === "session" && !currentRouter()) throw new UserError(NO_ROUTER);
		return false;
	}

	const family: Family = {
		async verify(ctx) {
			const identity = describeMember(host, ctx);
			if (identity?.storage === "remote") await accountScope(ctx, identity.accountScope);
		},
		async createChild(ctx, { name, routing }) {
			if (!canCreateChild(host)) throw new UserError("Share subagent context is off. Turn it on in /codex context.");
			if (!/^[\w-]{1,64}$/.test(name ?? ""))
				throw new UserError("An agent's name is 1 to 64 letters, digits, dashes or underscores.");
			const parent = requireIdentity(ctx);
			if (parent.storage === "remote") parent.accountScope = await accountScope(ctx, parent.accountScope);
			else if (!currentRouter() || routing === undefined)
				throw new UserError(currentRouter() ? "createChild needs the router's routing descriptor." : NO_ROUTER);
			const agentName = `${parent.agentName}/${name}-${crypto.randomUUID().slice(0, 8)}`;
			const binding = parseBinding({ ...parent, agentName, routing });
			// Recorded now, since an integration that takes the result for the binding never calls `adopt`.
			if (!identityOf(ctx).storage) host.pi.appendEntry(AGENT_ENTRY, parent);
			// `binding` and `adopt` go on the prototype, so that the result as JSON is just the binding.
			return Object.assign(Object.create({ binding, adopt: () => family.verify(ctx) }), binding);
		},
		async bind(ctx, input) {
			const identity = { ...parseBinding(input), threadId: ctx.sessionManager.getSessionId() };
			if (identity.agentName === ROOT_AGENT) throw new UserError("A binding names a child agent, not /root.");
			isBound(ctx, identity);
			if (identity.storage === "remote") await accountScope(ctx, identity.accountScope);
			// Input may have arrived while the login was checked.
			if (!isBound(ctx, identity)) host.pi.appendEntry(AGENT_ENTRY, identity);
			return identity;
		},
		async execute(ctx, { sessionId, agentName, namespace, params }, signal) {
			signal?.throwIfAborted();
			const own = requireIdentity(ctx);
			if (own.storage === "remote")
				throw new UserError("Remote notes are read from Codex, not routed between sessions.");
			if (sessionId !== own.sessionId) throw new UserError("The request comes from another family of agents.");
			if (!isRecord(params) || (namespace !== "history" && namespace !== "notes"))
				throw new UserError("A request needs params, and history or notes as its namespace.");
			const checked = checkParams(namespace, params);
			if (agentName !== own.agentName || targetAgent(namespace, checked, agentName) !== agentName)
				throw new UserError(`The request is not for this agent, ${own.agentName}.`);
			return lookUpHere(host, ctx, agentName, namespace, checked);
		},
		async runCall(ctx, namespace, input, options) {
			const own = requireIdentity(ctx);
			const params = checkParams(namespace, input);
			if (own.storage === "remote") return lookUpRemotely(ctx, namespace, params, options);
			const agentName = targetAgent(namespace, params, own.agentName);
			if (agentName === own.agentName) return lookUpHere(host, ctx, agentName, namespace, params);
			const router = currentRouter();
			if (!router) throw new UserError(`${agentName} cannot be reached. ${NO_ROUTER}`);
			const routed = namespace === "history" ? { ...params, agent_name: agentName } : params;
			return router(ctx, { sessionId: own.sessionId, agentName, namespace, params: routed }, options.signal);
		},
	};
	return family;
}
