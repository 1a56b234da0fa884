/** What a request still gets from us when Pi's own transport sends it, as for Copilot and older OpenAI models. */
import { isRecord } from "../../src/common/values.ts";
import type { RequestBody } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";

export function editRequestsThatPiSends(host: Host, transport: Pick<Transport, "carries"> | undefined): void {
	host.pi.on("before_provider_request", async ({ payload }, { model }) => {
		const { adapter, family, verbosity } = host.profile();
		const isResponsesBody = isRecord(payload) && Array.isArray(payload.input) && model?.api.endsWith("-responses");
		if (!isResponsesBody || !model || adapter === "off" || transport?.carries(model)) return undefined;
		const [{ turnStrictModeOff }, { repairInput }] = await Promise.all([
			import("../../src/transport/strict.ts"),
			import("../../src/transport/repair.ts"),
		]);
		const body = turnStrictModeOff(payload as RequestBody, model.compat);
		if (verbosity) body.text = { ...body.text, verbosity: host.settings().openai.verbosity };
		// The repairs follow the rules of OpenAI's service for a conversation that it does not store.
		if (family !== "other" && body.store === false) body.input = repairInput(body.input);
		return body;
	});
}
