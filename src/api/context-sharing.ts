/** Lets a subagent extension put a parent and its children in one family, which shares notes and history. */
import type { AgentToolResult, ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Connection, connectService, type Handshake } from "./handshake.ts";

/** Plain JSON, for the integration to deliver to the child. */
export interface ContextAgentBinding {
	protocol: 1;
	/** The family's id: the session id of its root agent. */
	sessionId: string;
	/** `/root`, or a path under it. */
	agentName: string;
	/** `session` is Local or Tree storage. */
	storage: "session" | "remote";
	accountScope?: string;
	/** Whatever the integration's router needs to reach the family. */
	routing?: unknown;
}

export interface ContextAgentIdentity extends Omit<ContextAgentBinding, "storage"> {
	/** This agent's own Pi session id. */
	threadId: string;
	storage?: ContextAgentBinding["storage"];
}

export interface SharedContextRequest {
	sessionId: string;
	/** The agent that must execute the request. */
	agentName: string;
	namespace: "history" | "notes";
	params: Record<string, unknown>;
}

export type SharedContextResult = AgentToolResult<{ codexHistoryNotes: Record<string, unknown> }>;

/** Carries a request to the session that owns `request.agentName`, and its result or error back. */
export type ContextRouter = (
	ctx: ExtensionContext,
	request: SharedContextRequest,
	signal?: AbortSignal,
) => Promise<SharedContextResult>;

/** Both the binding itself and `{ binding, adopt }`, since integrations use it in either way. */
export type CreatedChild = ContextAgentBinding & { binding: ContextAgentBinding; adopt(): Promise<void> };

export interface ContextSharingService {
	protocol: 1;
	canCreateChild(ctx: ExtensionContext): boolean;
	/** Undefined while notes are off. */
	describe(ctx: ExtensionContext): ContextAgentIdentity | undefined;
	/** Rejects when a Remote family's account is not the one that is logged in. */
	verify(ctx: ExtensionContext): Promise<void>;
	createChild(ctx: ExtensionContext, options: { name: string; routing?: unknown }): Promise<CreatedChild>;
	/** Call in a fresh, idle child before its first task. */
	bind(ctx: ExtensionContext, binding: unknown): Promise<ContextAgentIdentity>;
	execute(ctx: ExtensionContext, request: SharedContextRequest, signal?: AbortSignal): Promise<SharedContextResult>;
	/** Returns a function that removes the router. */
	registerRouter(router: ContextRouter): () => void;
}

export const CONTEXT_SHARING_REQUEST = "pi-codex:context-sharing:request";
export const CONTEXT_SHARING_AVAILABLE = "pi-codex:context-sharing:available";
export const CONTEXT_SHARING: Handshake = {
	protocol: 1,
	request: CONTEXT_SHARING_REQUEST,
	available: CONTEXT_SHARING_AVAILABLE,
};

export function connectCodexContextSharing(pi: ExtensionAPI): Connection<ContextSharingService> {
	return connectService(pi, CONTEXT_SHARING);
}
