/** Runs a `history` or `notes` call against the storage that owns it. */
import type { ImageContent } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { SharedContextResult } from "../../../src/api/context-sharing.ts";
import { isRecord } from "../../../src/common/values.ts";
import { NOTE_ENTRY } from "../../../src/context/entries.ts";
import type { Namespace, Params } from "../../../src/context/notes/actions.ts";
import { readNotes, runNotes } from "../../../src/context/notes/files.ts";
import { runHistory } from "../../../src/context/notes/history.ts";
import type { Host } from "../../host/host.ts";
import { readLog } from "../session.ts";
import { callRemote, type RemoteOptions } from "./remote-service.ts";

export function lookUpHere(
	host: Host,
	ctx: ExtensionContext,
	agentName: string,
	namespace: Namespace,
	params: Params,
): SharedContextResult {
	const store = (data: object) => host.pi.appendEntry(NOTE_ENTRY, data);
	const log = readLog(ctx);
	const found =
		namespace === "history" ? runHistory(log, params) : runNotes(readNotes(log, agentName), agentName, params, store);
	const result = { source: "pi-session", ...found };
	return { content: [{ type: "text", text: JSON.stringify(result) }], details: { codexHistoryNotes: result } };
}

export async function lookUpRemotely(
	ctx: ExtensionContext,
	namespace: Namespace,
	params: Params,
	options: RemoteOptions,
): Promise<SharedContextResult> {
	const { images, ...result } = await callRemote(ctx, namespace, params, options);
	const text = result.encrypted_output
		? "[Encrypted result, readable only with Remote storage]"
		: JSON.stringify(result);
	const pictures = (Array.isArray(images) ? images : []).flatMap((image): ImageContent[] =>
		isRecord(image) && typeof image.data === "string" && typeof image.mime_type === "string"
			? [{ type: "image", data: image.data, mimeType: image.mime_type }]
			: [],
	);
	return { content: [{ type: "text", text }, ...pictures], details: { codexHistoryNotes: result } };
}
