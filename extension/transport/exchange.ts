/** Sends one request until it is answered or finally refused, and turns what comes back into Pi's events and message. */
import {
	type Api,
	type AssistantMessage,
	type AssistantMessageEvent,
	calculateCost,
	type Model,
} from "@earendil-works/pi-ai";
import { LOGIN_REMEDY } from "../../src/common/codex-login.ts";
import { errorMessage, explainError } from "../../src/common/errors.ts";
import type { ConversationClient, Listener } from "../../src/transport/client.ts";
import { eventHeaders, mergeDeltas } from "../../src/transport/events.ts";
import { eventFailure, Failure } from "../../src/transport/failure.ts";
import { MODEL_HEADER } from "../../src/transport/frames.ts";
import { describeExtra, type Extra } from "../../src/transport/ladder.ts";
import { billedTier, otherModelThan, reprice } from "../../src/transport/pricing.ts";
import type { FinishedResponse, HeaderMap, RequestBody, StreamEvent } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import { CodecUnavailable, type Parser, startParser } from "../pi-compat/borrowed-codec.ts";
import { errorTextForPi } from "../pi-compat/error-wording.ts";
import { chooseDelivery, prepare, type RequestPlan } from "./prepare.ts";
import type { OutgoingRequest, ResponseReport, TransportHooks } from "./service.ts";

export interface Observers {
	host: Host;
	forward(event: AssistantMessageEvent): void;
	trace: Listener["trace"];
}

export type Outcome = { message: AssistantMessage } & ({ report: ResponseReport } | { error: unknown });

/** How often the features' `onFailure` hooks may have one request sent again. */
const MAX_REWRITES = 2;

/** A failure is an outcome too. It rejects only with `CodecUnavailable`, before anything was sent. */
export async function exchange(plan: RequestPlan, client: ConversationClient, observers: Observers): Promise<Outcome> {
	const { model, options, ladder } = plan;
	const { host, forward, trace } = observers;
	let parser: Parser | undefined;
	let prepared: Awaited<ReturnType<typeof prepare>> | undefined;
	let answeringModel: string | undefined;
	let socketRefused = false;
	let rewrites = 0;
	let delivery = chooseDelivery(plan);

	/** A feature's hook that throws is reported, and the response goes on. */
	const warnOfHook = (error: unknown) => host.warnOnce(explainError(error));

	function notify(observe: (hooks: TransportHooks, request: OutgoingRequest) => void): void {
		for (const hooks of plan.hooks) {
			try {
				if (prepared) observe(hooks, prepared.request);
			} catch (error) {
				warnOfHook(error);
			}
		}
	}

	function readHeaders(headers: HeaderMap): void {
		answeringModel = headers[MODEL_HEADER] ?? answeringModel;
		notify((hooks, request) => hooks.onHeaders?.(headers, request));
	}

	function throughHooks(raw: StreamEvent): StreamEvent {
		let event = raw;
		const headers = eventHeaders(raw);
		if (headers) readHeaders(headers);
		notify((hooks, request) => {
			event = hooks.onEvent?.(event, request) ?? event;
		});
		return event;
	}

	const listener: Listener = {
		trace(entry) {
			if (entry.event === "request")
				ladder.noteDelivery({ socket: entry.transport === "websocket", delta: entry.previous_response_id });
			trace(entry);
		},
		fellBack({ kind }) {
			socketRefused = kind === "request" || kind === "challenge";
		},
		// A fresh parser makes a fresh message, so nothing of a broken attempt is kept or run.
		async begin() {
			await parser?.finish();
			parser = startParser(plan, forward);
			answeringModel = undefined;
		},
		async answered(status, headers) {
			readHeaders(headers);
			await options.onResponse?.({ status, headers }, model);
		},
		async events(events) {
			for (const event of events) await options.onProviderStreamEvent?.(event, model);
			const shown = mergeDeltas(events)
				.map(throughHooks)
				.filter((event) => !eventFailure(event));
			if (shown.length > 0) parser?.push(shown);
		},
	};

	/** Whether to build the request anew and send it again: because a feature has mended it, or with one extra fewer. */
	async function tryAgain(failure: Failure, { request, sent }: NonNullable<typeof prepared>): Promise<boolean> {
		const verdicts = plan.hooks.map(async (hooks) => hooks.onFailure?.(failure, request));
		const mended = (await Promise.all(verdicts.map((verdict) => verdict.catch(warnOfHook)))).includes(true);
		if (mended && rewrites++ < MAX_REWRITES) return true;
		// A keepalive in another form than the conversation's would warm nothing.
		if (plan.kind === "keepalive" || !ladder.stepDown(failure, sent.body)) return false;
		// A server error has had its retries, so each plainer form gets a single attempt.
		delivery = { ...chooseDelivery(plan), maxRetries: failure.kind === "server" ? 0 : delivery.maxRetries };
		return true;
	}

	for (;;) {
		try {
			prepared = await prepare(plan);
			const response = await client.send(prepared.sent, delivery, listener);
			const message = await (parser as Parser).finish();
			for (const extra of ladder.accepted()) {
				trace({ event: "refused", extra });
				tellOfRefusal(host, model, extra);
			}
			if (socketRefused) tellOfRefusal(host, model, "socket");
			const answeredBy = noteOtherModel(host, model, message, answeringModel);
			const report = toReport(plan, prepared.sent.body, response, message, answeredBy);
			notify((hooks, request) => hooks.onResponse?.(report, request));
			return { message, report };
		} catch (error) {
			if (error instanceof CodecUnavailable) throw error;
			if (error instanceof Failure && prepared && !options.signal?.aborted && (await tryAgain(error, prepared)))
				continue;
			const message = await (parser ?? startParser(plan, forward)).finish();
			message.stopReason = options.signal?.aborted ? "aborted" : "error";
			message.errorMessage = options.signal?.aborted ? "Request was aborted" : describeFailure(error, plan, host);
			return { message, error };
		}
	}
}

export function tellOfRefusal(host: Host, { provider, id }: Model<Api>, extra: Extra): void {
	host.warnOnce(`${provider}/${id} refused ${describeExtra(extra)}. Going on without, and trying again later.`);
}

function describeFailure(error: unknown, { wire }: RequestPlan, host: Host): string {
	if (!(error instanceof Failure)) return errorMessage(error);
	const needsLogin = error.kind === "authentication" && wire.endpoint === "codex";
	return needsLogin ? `${error.message}\n${LOGIN_REMEDY}` : errorTextForPi(error, host.warnOnce);
}

/** Records in the message, and tells the user, when another model answered. Returns the model whose prices apply. */
function noteOtherModel(
	host: Host,
	asked: Model<Api>,
	message: AssistantMessage,
	named: string | undefined,
): Model<Api> {
	const id = otherModelThan(asked.id, named);
	if (!id) return asked;
	message.responseModel = id;
	const catalog = host.context()?.modelRegistry;
	const known = catalog?.find(asked.provider, id) ?? catalog?.find("openai", id);
	const pricing = known ? "Its prices apply." : `Pi has no prices for it, so those of ${asked.id} are shown.`;
	host.warnOnce(`The service answered with ${id} instead of ${asked.id}. ${pricing}`);
	return known ?? asked;
}

function toReport(
	{ model, wire, profile }: RequestPlan,
	body: RequestBody,
	response: FinishedResponse,
	message: AssistantMessage,
	answeredBy: Model<Api>,
): ResponseReport {
	const tier = billedTier(wire, body, response);
	const standardCost = (of: Model<Api>) => calculateCost(of, structuredClone(message.usage));
	const prices = { asked: standardCost(model), answered: standardCost(answeredBy), tier, fast: profile.fast };
	message.usage = reprice(message.usage, prices);
	const update = body.input.findLast(({ type }) => type === "configuration_update");
	const effort = ((update ?? body).reasoning as RequestBody["reasoning"])?.effort;
	return { message, effort, tier, usage: message.usage, output: response.output };
}
