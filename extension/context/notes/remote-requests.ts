/** Under Remote storage, gives requests the namespace tools and the metadata from which Codex builds the history. */
import { isRecord } from "../../../src/common/values.ts";
import { currentWindow } from "../../../src/context/entries.ts";
import { identityOf, ROOT_AGENT } from "../../../src/context/notes/identity.ts";
import { toNamespaceInput, toNamespaceTools, toRouterCall } from "../../../src/context/notes/namespaces.ts";
import { WINDOW_ID } from "../../../src/transport/frames.ts";
import type { Host } from "../../host/host.ts";
import type { OutgoingRequest, Transport } from "../../transport/index.ts";
import { activeStorage } from "./services.ts";

export function editRemoteRequests(host: Host, transport: Transport) {
	/** False while the server refuses the namespaces. The tools are then declared as the plain functions that Pi has. */
	let usesNamespaces = true;
	const applies = ({ kind }: OutgoingRequest) => kind !== "other" && activeStorage(host) === "remote";
	transport.use({
		onRequest(request) {
			const ctx = host.context();
			if (!ctx || !applies(request)) return;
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
		onEvent: (event, request) =>
			isRecord(event.item) && event.item.namespace && applies(request)
				? { ...event, item: toRouterCall(event.item) }
				: undefined,
	});
	return { modelEncrypts: () => usesNamespaces };
}
