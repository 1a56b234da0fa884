/** What the features are told of a finished response: its model, tier, effort and true cost. */
import { type AssistantMessage, calculateCost } from "@earendil-works/pi-ai";
import { billedTier, findOtherModel, reprice } from "../../src/transport/pricing.ts";
import type { FinishedResponse, RequestBody } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import type { RequestPlan } from "./prepare.ts";
import type { ResponseReport } from "./service.ts";

interface FinishedExchange {
	body: RequestBody;
	response: FinishedResponse;
	message: AssistantMessage;
	/** The model that the response's headers name. */
	answeringModel: string | undefined;
}

/** Also corrects the model and cost in `message`, and tells the user when another model answered. */
export function toReport(
	host: Host,
	{ model, wire, profile }: RequestPlan,
	{ body, response, message, answeringModel }: FinishedExchange,
): ResponseReport {
	const other = findOtherModel(model, answeringModel, host.context()?.modelRegistry);
	if (other) {
		message.responseModel = other.id;
		host.warnOnce(other.notice);
	}
	const tier = billedTier(wire, body, response);
	const billing = { asked: model, pricedAs: other?.pricedAs ?? model, tier, fast: profile.fast };
	message.usage = reprice(message.usage, billing, calculateCost);
	const update = body.input.findLast(({ type }) => type === "configuration_update");
	const effort = ((update ?? body).reasoning as RequestBody["reasoning"])?.effort;
	return { message, effort, tier, usage: message.usage, output: response.output };
}
