/** Runs one request on a lane, and turns what comes back into Pi's events and message. */
import { type AssistantMessage, type AssistantMessageEvent, calculateCost } from "@earendil-works/pi-ai";
import { LOGIN_REMEDY } from "../../src/common/codex-login.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { mergeDeltas } from "../../src/transport/events.ts";
import { Failure, toHeaderMap } from "../../src/transport/failure.ts";
import type { Lane, Listener } from "../../src/transport/lane.ts";
import type { FinishedResponse, RequestBody, StreamEvent } from "../../src/transport/types.ts";
import { type Parser, startParser } from "./codec.ts";
import { chooseDelivery, type Job, prepare } from "./prepare.ts";
import type { OutgoingRequest, ResponseReport, TransportHooks } from "./service.ts";

export interface Observers {
	forward(event: AssistantMessageEvent): void;
	trace: Listener["trace"];
	/** A feature's observer threw. The response goes on. */
	warn(error: unknown): void;
}

export type Outcome = { message: AssistantMessage } & ({ report: ResponseReport } | { error: unknown });

const MAX_REWRITES = 2;

export async function exchange(job: Job, lane: Lane, { forward, trace, warn }: Observers): Promise<Outcome> {
	const { model, options } = job;
	let parser: Parser | undefined;
	let request: OutgoingRequest | undefined;

	function notify(observe: (hooks: TransportHooks, request: OutgoingRequest) => void): void {
		for (const hooks of job.hooks) {
			try {
				if (request) observe(hooks, request);
			} catch (error) {
				warn(error);
			}
		}
	}

	function present(raw: StreamEvent): StreamEvent {
		let event = raw;
		if (raw.type === "response.metadata") notify((hooks, sent) => hooks.onHeaders?.(toHeaderMap(raw.headers), sent));
		notify((hooks, sent) => {
			event = hooks.onEvent?.(event, sent) ?? event;
		});
		return event;
	}

	const listener: Listener = {
		trace,
		// A fresh parser makes a fresh message, so nothing of a broken attempt is kept or run.
		async begin() {
			await parser?.finish();
			parser = startParser(job, forward);
		},
		async answered(status, headers) {
			notify((hooks, sent) => hooks.onHeaders?.(headers, sent));
			await options.onResponse?.({ status, headers }, model);
		},
		async events(events) {
			for (const event of events) await options.onProviderStreamEvent?.(event, model);
			const shown = mergeDeltas(events)
				.map(present)
				.filter(({ type }) => type !== "error" && type !== "response.failed");
			if (shown.length > 0) parser?.push(shown);
		},
	};

	for (let rewrites = 0; ; rewrites++) {
		try {
			const prepared = await prepare(job);
			request = prepared.request;
			const response = await lane.send(prepared.sent, chooseDelivery(job), listener);
			const message = await (parser as Parser).finish();
			const report = settle(job, prepared.sent.body, response, message);
			notify((hooks, sent) => hooks.onResponse?.(report, sent));
			return { message, report };
		} catch (error) {
			if (error instanceof Failure && request && !options.signal?.aborted) {
				const failed = request;
				const verdicts = job.hooks.map(async (hooks) => hooks.onFailure?.(error, failed));
				const again = await Promise.all(verdicts.map((verdict) => verdict.catch(warn)));
				if (again.includes(true) && rewrites < MAX_REWRITES) continue;
			}
			const message = await (parser ?? startParser(job, forward)).finish();
			message.stopReason = options.signal?.aborted ? "aborted" : "error";
			message.errorMessage = options.signal?.aborted ? "Request was aborted" : explain(error, job);
			return { message, error };
		}
	}
}

function explain(error: unknown, { wire }: Job): string {
	const needsLogin = error instanceof Failure && error.kind === "authentication" && wire.endpoint === "codex";
	return needsLogin ? `${error.message}\n${LOGIN_REMEDY}` : errorMessage(error);
}

/** Prices the message. The Codex backend echoes `default` for a tier that it did grant; the public API means it. */
function settle(job: Job, body: RequestBody, response: FinishedResponse, message: AssistantMessage): ResponseReport {
	const { usage } = message;
	const echoed =
		job.wire.endpoint === "codex" && response.service_tier === "default" ? undefined : response.service_tier;
	// `fast` is another name of the priority tier.
	const tier = echoed === "fast" ? "priority" : (echoed ?? body.service_tier);
	const { fast } = job.profile;
	if (fast && tier === fast.serviceTier) {
		calculateCost(job.model, usage);
		for (const part of ["input", "output", "cacheRead", "cacheWrite", "total"] as const)
			usage.cost[part] *= fast.costMultiplier;
		// Stored with the message, so that a session file shows why it cost more.
		Object.assign(usage, fast);
	}
	const update = body.input.findLast(({ type }) => type === "configuration_update");
	return {
		message,
		effort: ((update ?? body).reasoning as RequestBody["reasoning"])?.effort,
		tier: tier === "default" || tier === "auto" ? undefined : tier,
		usage,
		output: response.output,
	};
}
