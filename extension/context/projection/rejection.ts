/**
 * Recovers when the server rejects a checkpoint or encrypted reasoning. An entry makes the projection leave them out.
 */
import type { AgentBeforeSettleEvent, BoundaryResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { routeKey } from "../../../src/context/checkpoint.ts";
import { REJECTION_ENTRY } from "../../../src/context/entries.ts";
import { isRejection } from "../../../src/context/failures.ts";
import { canRetryAfterRejection } from "../../../src/context/projection/project.ts";
import { lastReplyOf } from "../../host/failed-run.ts";
import type { Host } from "../../host/host.ts";
import { readLog, routeOf } from "../session.ts";

/** The data of a rejection entry for the selected route. Undefined when another one would not help. */
export async function newRejection(ctx: ExtensionContext) {
	const log = readLog(ctx);
	const route = await routeOf(ctx);
	return canRetryAfterRejection(log, route) ? { protocol: 1, route: routeKey(route) } : undefined;
}

export async function retryWithoutRejected(
	host: Host,
	event: AgentBeforeSettleEvent,
	ctx: ExtensionContext,
): Promise<BoundaryResult | undefined> {
	const reply = lastReplyOf(event);
	const data = reply && isRejection(reply.message) && (await newRejection(ctx));
	if (!reply || !data) return undefined;
	host.tell("The server rejected this session's encrypted state. Trying again without it.", "warning");
	return {
		entries: [...event.entries, reply.removal, { type: "custom", customType: REJECTION_ENTRY, data }],
		continue: true,
	};
}
