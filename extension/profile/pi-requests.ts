/** Picks out the Responses requests that Pi's own transport sends for a model in scope, for `pi-exchange.ts`. */
import { isRecord, lazy } from "../../src/common/values.ts";
import type { RequestBody } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";

export function watchRequestsThatPiSends(host: Host, transport: Pick<Transport, "carries"> | undefined): void {
	const { pi } = host;
	const load = lazy(async () => (await import("./pi-exchange.ts")).createPiExchange(host));
	/** Set from such a request until its reply has ended. */
	let exchange: Awaited<ReturnType<typeof load>> | undefined;

	pi.on("before_provider_request", async ({ payload }, ctx) => {
		const { model } = ctx;
		exchange = undefined;
		const isResponsesBody = isRecord(payload) && Array.isArray(payload.input) && model?.api.endsWith("-responses");
		if (!isResponsesBody || !model || host.profile().adapter === "off" || transport?.carries(model)) return undefined;
		exchange = await load();
		return exchange.editRequest(payload as RequestBody, model, ctx);
	});
	pi.on("after_provider_response", ({ headers }) => exchange?.readHeaders(headers));
	pi.on("message_end", ({ message }, ctx) => {
		if (message.role !== "assistant") return undefined;
		const corrected = exchange?.reviewReply(message, ctx);
		exchange = undefined;
		return corrected && { message: corrected };
	});
}
