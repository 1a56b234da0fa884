/** Sends one request until it is answered or finally refused, and turns what comes back into Pi's events and message. */
import type { Api, AssistantMessage, AssistantMessageEvent, Model } from "@earendil-works/pi-ai";
import { LOGIN_REMEDY } from "../../src/common/codex-login.ts";
import { errorMessage, explainError } from "../../src/common/errors.ts";
import type { ConversationClient, ResponseListener } from "../../src/transport/client.ts";
import { eventHeaders, mergeDeltas } from "../../src/transport/events.ts";
import { eventFailure, Failure } from "../../src/transport/failure.ts";
import { MODEL_HEADER } from "../../src/transport/headers.ts";
import { describeExtra, type Extra } from "../../src/transport/ladder.ts";
import type { HeaderMap, StreamEvent } from "../../src/transport/types.ts";
import type { Host } from "../host/host.ts";
import { CodecUnavailable, type Parser, startParser } from "../pi-compat/borrowed-codec.ts";
import { errorTextForPi, isOverflowForPi } from "../pi-compat/error-wording.ts";
import { chooseDelivery, prepare, type RequestPlan } from "./prepare.ts";
import { toReport } from "./report.ts";
import type { OutgoingRequest, ResponseReport, TransportHooks } from "./service.ts";

export interface ExchangeOutlets {
	host: Host;
	/** Gets Pi's events while the reply streams. */
	forward(event: AssistantMessageEvent): void;
	trace: ResponseListener["trace"];
}

export type Outcome = { message: AssistantMessage } & ({ report: ResponseReport } | { error: unknown });

/** How often the features' `onFailure` hooks may have one request sent again. */
const MAX_REWRITES = 2;

/** A failure is an outcome too. It rejects only with `CodecUnavailable`, before anything was sent. */
export async function exchange(
	plan: RequestPlan,
	client: ConversationClient,
	outlets: ExchangeOutlets,
): Promise<Outcome> {
	const { model, options, ladder } = plan;
	const { host, forward, trace } = outlets;
	let parser: Parser | undefined;
	let prepared: Awaited<ReturnType<typeof prepare>> | undefined;
	let answeringModel: string | undefined;
	/** The handshake was refused, and the client went on over SSE. */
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

	const listener: ResponseListener = {
		trace(entry) {
			if (entry.event === "request")
				ladder.noteDelivery({ socket: entry.transport === "websocket", delta: entry.previous_response_id });
			if (entry.event === "retry" && entry.code === "previous_response_not_found") ladder.noteLostContinuation();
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
		// A proxy may report a full context without its error code. No plainer form of the request would be shorter.
		if (isOverflowForPi(failure.message)) return false;
		// A keepalive must have the same form as the conversation's requests, or it misses the cache.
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
			for (const suspects of ladder.accepted()) {
				for (const extra of suspects) trace({ event: "refused", extra });
				tellOfRefusal(host, model, suspects);
			}
			if (socketRefused) tellOfRefusal(host, model, ["socket"]);
			const report = toReport(host, plan, { body: prepared.sent.body, response, message, answeringModel });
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

/** Tells the user that the server has refused at least one of the `suspects`. */
export function tellOfRefusal(host: Host, { provider, id }: Model<Api>, suspects: Extra[]): void {
	const refused = suspects.map(describeExtra).join(", or ");
	host.warnOnce(`${provider}/${id} refused ${refused}. Going on without, and trying again later.`);
}

function describeFailure(error: unknown, { wire }: RequestPlan, host: Host): string {
	if (!(error instanceof Failure)) return errorMessage(error);
	const needsLogin = error.kind === "authentication" && wire.endpoint === "codex";
	return needsLogin ? `${error.message}\n${LOGIN_REMEDY}` : errorTextForPi(error, host.warnOnce);
}
