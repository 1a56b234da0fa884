/** Under Remote storage, gives requests the namespace tools and the metadata from which Codex builds the history. */
import { isRecord } from "../../../src/common/values.ts";
import { currentWindow } from "../../../src/context/entries.ts";
import { identityOf, ROOT_AGENT } from "../../../src/context/notes/identity.ts";
import { toFunctionCall, toNamespaceInput, toNamespaceTools } from "../../../src/context/notes/namespaces.ts";
import { WINDOW_ID } from "../../../src/transport/headers.ts";
import type { Host } from "../../host/host.ts";
import type { TransportHooks } from "../../transport/index.ts";

export type RemoteRequests = ReturnType<typeof createRemoteRequests>;

export function createRemoteRequests(host: Host) {
	/** False while the server refuses the namespaces. The tools are then declared as the plain functions that Pi has. */
	let usesNamespaces = true;
	const hooks = {
		onRequest(request) {
			const ctx = host.context();
			if (!ctx) return;
			const { body, headers, metadata, kind } = request;
			usesNamespaces = request.mayUse?.("tools") ?? true;
			if (usesNamespaces)
				request.body = {
					...body,
					input: toNamespaceInput(body.input),
					tools: body.tools && toNamespaceTools(body.tools),
				};
			const { sessionId, threadId, agentName } = identityOf(ctx);
			const window = currentWindow(ctx.sessionManager.getBranch());
			headers[WINDOW_ID] = `${threadId}:${window?.windowNumber ?? 0}`;
			if (agentName !== ROOT_AGENT) headers["response-session-id"] = sessionId;
			Object.assign(metadata, {
				session_id: sessionId,
				agent_name: agentName,
				window_id: headers[WINDOW_ID],
				window_number: window?.windowNumber ?? 0,
				context_window_id: window?.currentWindowId,
				history_ingest_requested: kind === "turn",
			});
		},
		onEvent: (event) =>
			isRecord(event.item) && event.item.namespace ? { ...event, item: toFunctionCall(event.item) } : undefined,
	} satisfies TransportHooks;
	return { ...hooks, modelEncrypts: () => usesNamespaces };
}
