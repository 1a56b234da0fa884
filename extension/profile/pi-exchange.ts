/**
 * What we still do for a request that Pi's own transport sends, as for Copilot and older OpenAI models.
 *
 * The request gets mended history, verbosity and `strict: false`. If it is refused, the run goes on without the image
 * that the error blames, or once without those two fields. A reply loses repeated calls, and gets the prices of the
 * model that answered.
 */
import { type Api, type AssistantMessage, calculateCost, isContextOverflow, type Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { kindNamedIn } from "../../src/transport/failure.ts";
import { MODEL_HEADER } from "../../src/transport/headers.ts";
import { createRefusalRecords, pausedExtras, pauseExtra } from "../../src/transport/ladder.ts";
import {
	mayBeRefusalOfExtras,
	mendHistory,
	withExtras,
	withoutRepeatedCalls,
} from "../../src/transport/pi-requests.ts";
import { findOtherModel, reprice } from "../../src/transport/pricing.ts";
import {
	describeImageRefusal,
	findRefusedImages,
	REFUSED_IMAGES_ENTRY,
	withoutRefusedImages,
} from "../../src/transport/refused-images.ts";
import type { HeaderMap, Item, RequestBody } from "../../src/transport/types.ts";
import { createFailedRunHandler, lastReplyOf } from "../host/failed-run.ts";
import type { Host } from "../host/host.ts";

interface SentRequest {
	model: Model<Api>;
	input: Item[];
	/** `withheld` is the second try of a request that was refused with our fields. */
	extras: "none" | "added" | "withheld";
	answeringModel?: string;
}

export function createPiExchange(host: Host) {
	const refusalsOf = createRefusalRecords();
	let sent: SentRequest | undefined;
	/** The model whose next request goes without our fields. On a Pi that cannot continue a run, that is the next prompt. */
	let withholdFrom: Model<Api> | undefined;
	const resend = createFailedRunHandler(host.pi, async (event) => {
		const reply = lastReplyOf(event);
		return reply && { entries: [...event.entries, reply.removal], continue: true };
	});

	function editRequest(body: RequestBody, model: Model<Api>, ctx: ExtensionContext): RequestBody {
		// If Pi retries the failed request by itself, the reply that `resend` would remove is the good one.
		resend.stopListening();
		const profile = host.profile();
		const input = withoutRefusedImages(body.input, () => ctx.sessionManager.getEntries());
		const mended = mendHistory({ ...body, input }, profile);
		const withheld = withholdFrom?.provider === model.provider && withholdFrom.id === model.id;
		withholdFrom = undefined;
		const wanted = !withheld && pausedExtras(refusalsOf(model)).length === 0;
		const extended = wanted ? withExtras(mended, profile, model.compat, host.settings().openai.verbosity) : undefined;
		sent = { model, input, extras: withheld ? "withheld" : extended ? "added" : "none" };
		return extended ?? mended;
	}

	function afterFailure(reply: AssistantMessage, { model, input, extras }: SentRequest): void {
		const { errorMessage = "" } = reply;
		const kind = kindNamedIn(errorMessage);
		if (isContextOverflow(reply) || (kind && kind !== "policy")) return;
		const images = findRefusedImages(input, errorMessage);
		if (images) {
			host.pi.appendEntry(REFUSED_IMAGES_ENTRY, images);
			host.tell(describeImageRefusal(errorMessage), "warning");
			// A refusal of policy ends this turn. The user's next prompt goes without the image.
			if (kind !== "policy") resend.listenOnce();
		} else if (extras === "added" && mayBeRefusalOfExtras(errorMessage)) {
			withholdFrom = model;
			resend.listenOnce();
		}
	}

	function afterAnswer(reply: AssistantMessage, request: SentRequest, ctx: ExtensionContext): AssistantMessage {
		const { model, extras, answeringModel } = request;
		if (extras === "withheld") {
			pauseExtra(refusalsOf(model), "metadata");
			host.warnOnce(
				`${model.provider}/${model.id} refused verbosity or the tools' strict field. Going on without, and trying again later.`,
			);
		}
		const deduplicated = withoutRepeatedCalls(reply);
		const other = findOtherModel(model, answeringModel, ctx.modelRegistry);
		if (!other) return deduplicated;
		host.warnOnce(other.notice);
		const usage = reprice(reply.usage, { asked: model, pricedAs: other.pricedAs }, calculateCost);
		return { ...deduplicated, responseModel: other.id, usage };
	}

	return {
		editRequest,
		readHeaders(headers: HeaderMap): void {
			if (sent) sent.answeringModel = headers[MODEL_HEADER];
		},
		/** The message that Pi should keep in place of the reply, if that needs a correction. */
		reviewReply(reply: AssistantMessage, ctx: ExtensionContext): AssistantMessage | undefined {
			const request = sent;
			sent = undefined;
			if (!request || reply.stopReason === "aborted") return undefined;
			if (reply.stopReason === "error") return void afterFailure(reply, request);
			const corrected = afterAnswer(reply, request, ctx);
			return corrected === reply ? undefined : corrected;
		},
	};
}
