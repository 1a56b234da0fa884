/** The service behind `pi-codex/context-sharing`, and the routing of calls within a family of agents. */
import { isDeepStrictEqual } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
	CONTEXT_SHARING,
	type ContextAgentIdentity,
	type ContextRouter,
	type ContextSharingService,
	type SharedContextResult,
} from "../../../src/api/context-sharing.ts";
import { offerService } from "../../../src/api/handshake.ts";
import { UserError } from "../../../src/common/errors.ts";
import { isRecord } from "../../../src/common/values.ts";
import { AGENT_ENTRY, NOTE_ENTRY } from "../../../src/context/entries.ts";
import { checkParams, type Namespace } from "../../../src/context/notes/actions.ts";
import { identityOf, parseBinding, ROOT_AGENT, targetAgent } from "../../../src/context/notes/identity.ts";
import type { Host } from "../../host/host.ts";
import type { RemoteOptions } from "./remote-service.ts";
import { activeStorage } from "./services.ts";

/** Runs the model's call here, remotely, or in the family member that it names. */
export type LookUp = (
	ctx: ExtensionContext,
	namespace: Namespace,
	input: Record<string, unknown>,
	options: RemoteOptions,
) => Promise<SharedContextResult>;

const STORAGE_NAMES = { session: "Local or Tree", remote: "Remote" };
const NO_ROUTER = "Sharing Local or Tree storage needs a router from the subagent extension, and none is registered.";

async function accountScope(ctx: ExtensionContext, expected: string | undefined): Promise<string> {
	return (await (await import("./remote-service.ts")).familyLogin(ctx, expected)).scope;
}

export function registerSharing(host: Host): LookUp {
	let router: ContextRouter | undefined;

	function describe(ctx: ExtensionContext) {
		const active = activeStorage(host);
		if (!active) return undefined;
		const identity = identityOf(ctx);
		const storage = active === "remote" ? ("remote" as const) : ("session" as const);
		if (identity.storage && identity.storage !== storage)
			throw new UserError(`This session shares its context, which needs ${STORAGE_NAMES[identity.storage]} storage.`);
		return { ...identity, storage };
	}

	function requireIdentity(ctx: ExtensionContext) {
		const identity = describe(ctx);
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
		if (identity.storage === "session" && !router) throw new UserError(NO_ROUTER);
		return false;
	}

	const service: Omit<ContextSharingService, "protocol"> = {
		describe,
		canCreateChild: () => host.settings().compaction.shareSubagentContext && activeStorage(host) !== undefined,
		async verify(ctx) {
			const identity = describe(ctx);
			if (identity?.storage === "remote") await accountScope(ctx, identity.accountScope);
		},
		async createChild(ctx, { name, routing }) {
			if (!service.canCreateChild(ctx))
				throw new UserError("Share subagent context is off. Turn it on in /codex context.");
			if (!/^[\w-]{1,64}$/.test(name ?? ""))
				throw new UserError("An agent's name is 1 to 64 letters, digits, dashes or underscores.");
			const parent = requireIdentity(ctx);
			if (parent.storage === "remote") parent.accountScope = await accountScope(ctx, parent.accountScope);
			else if (!router || routing === undefined)
				throw new UserError(router ? "createChild needs the router's routing descriptor." : NO_ROUTER);
			const agentName = `${parent.agentName}/${name}-${crypto.randomUUID().slice(0, 8)}`;
			const binding = parseBinding({ ...parent, agentName, routing });
			// Recorded now, since an integration that takes the result for the binding never calls `adopt`.
			if (!identityOf(ctx).storage) host.pi.appendEntry(AGENT_ENTRY, parent);
			// These two are inherited, so that the result as JSON is just the binding.
			return Object.assign(Object.create({ binding, adopt: () => service.verify(ctx) }), binding);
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
			const { lookUpHere } = await import("./lookup.ts");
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
		registerRouter(next) {
			if (router && router !== next) throw new UserError("Another context router is already registered.");
			router = next;
			return () => {
				if (router === next) router = undefined;
			};
		},
	};
	offerService(host.pi, CONTEXT_SHARING, service);

	return async (ctx, namespace, input, options) => {
		const { lookUpHere, lookUpRemotely } = await import("./lookup.ts");
		const own = requireIdentity(ctx);
		const params = checkParams(namespace, input);
		if (own.storage === "remote") return lookUpRemotely(ctx, namespace, params, options);
		const agentName = targetAgent(namespace, params, own.agentName);
		if (agentName === own.agentName) return lookUpHere(host, ctx, agentName, namespace, params);
		if (!router) throw new UserError(`${agentName} cannot be reached. ${NO_ROUTER}`);
		const routed = namespace === "history" ? { ...params, agent_name: agentName } : params;
		return router(ctx, { sessionId: own.sessionId, agentName, namespace, params: routed }, options.signal);
	};
}
