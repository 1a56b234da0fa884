/** Collects finished responses and limit readings, and writes them to the ledger in batches, off the turn's path. */
import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import { CODEX_API } from "../../src/common/codex-login.ts";
import { explainError } from "../../src/common/errors.ts";
import { lazy, within } from "../../src/common/values.ts";
import { type Limit, limitsInEvent, limitsInHeaders } from "../../src/usage/limits.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import type { Host } from "../host/host.ts";
import type { OutgoingRequest, ResponseReport, Transport } from "../transport/index.ts";
import type { LimitDisplay } from "./limit-display.ts";
import type { Observation } from "./recorder.ts";

/** How long a batch collects before it is written. */
const DELAY_MS = 200;
/** How long the end of a run may wait for another process's write. */
const SETTLE_MS = 200;
/** How long the end of the session may wait for another process's write. */
const SHUTDOWN_MS = 5000;
/** How many observations are kept while the ledger cannot be written. Older ones come back from the session file. */
const MOST_PENDING = 10_000;

export interface Tracking {
	/** Writes what is pending. It never rejects. */
	flush(): Promise<void>;
	/** Gives readings of the ordinary limits to both the footer and the ledger, which `/codex status` reads. */
	noteLimits(model: Model<Api>, accountId: string | undefined, limits: Limit[]): void;
}

export function trackUsage(host: Host, transport: Transport, display: LimitDisplay): Tracking {
	const { pi } = host;
	const recorder = lazy(async () => (await import("./recorder.ts")).createRecorder(host.agentDir));
	let pending: Observation[] = [];
	let writing = Promise.resolve();
	let timer: NodeJS.Timeout | undefined;

	function note(observation: Observation): void {
		pending.push(observation);
		timer ??= setTimeout(flush, DELAY_MS);
	}

	/** With `opening`, it opens the ledger even if there is nothing to write. */
	function flush(opening = false): Promise<void> {
		clearTimeout(timer);
		timer = undefined;
		writing = writing.then(async () => {
			const batch = pending.splice(0);
			try {
				if (opening || batch.length > 0) await (await recorder()).write(batch);
			} catch (error) {
				pending = batch.concat(pending).slice(-MOST_PENDING);
				host.warnOnce(`Usage cannot be recorded: ${explainError(error)}`, "usage ledger");
			}
		});
		return writing;
	}

	function noteResponse(
		message: AssistantMessage,
		request: Pick<OutgoingRequest, "kind" | "model" | "accountId">,
		{ tier, effort }: Partial<ResponseReport> = {},
	) {
		const ctx = host.context();
		if (!ctx || request.model.api !== CODEX_API) return;
		const { kind, model, accountId } = request;
		const { sessionManager } = ctx;
		const session = { id: sessionManager.getSessionId(), project: sessionManager.getCwd() };
		// Levels go by Pi's names, as they do in session entries.
		const reasoning = kind === "turn" || !effort ? pi.getThinkingLevel() : effort === "none" ? "off" : effort;
		const response = { message, kind, tier, reasoning, session };
		note({
			model,
			accountId,
			at: Date.now(),
			response: { ...response, sessionManager, leafId: sessionManager.getLeafId() },
		});
	}

	function noteLimits(model: Model<Api>, accountId: string | undefined, limits: Limit[]): void {
		if (limits.length === 0) return;
		note({ model, accountId, at: Date.now(), limits });
		display.update(model.provider, accountId, limits);
	}

	function noteReported({ model, accountId }: OutgoingRequest, limits: Limit[]): undefined {
		// What comes with a response of Luna Reserve is about Reserve's own allowance.
		if (model.api === CODEX_API && model.id !== RESERVE_MODEL) noteLimits(model, accountId, limits);
	}

	transport.use({
		// The ledger opens while the model is thinking, so that the first answer does not wait for that.
		onRequest({ kind, model }) {
			if (kind === "turn" && model.api === CODEX_API && !recorder.peek()) timer ??= setTimeout(flush, DELAY_MS, true);
		},
		onResponse: (report, request) => noteResponse(report.message, request, report),
		onEvent: (event, request) =>
			event.type === "codex.rate_limits" ? noteReported(request, limitsInEvent(event, Date.now())) : undefined,
		onHeaders: (headers, request) => noteReported(request, limitsInHeaders(headers, Date.now())),
	});
	// Under Voice only, or a profile without our transport, Pi's own carries the request.
	pi.on("message_end", async ({ message }, ctx) => {
		const { model } = ctx;
		if (message.role !== "assistant" || model?.api !== CODEX_API || transport.carries(model)) return;
		// The user may have chosen this model while another provider's was answering.
		if (message.provider !== model.provider) return;
		const login = await (await import("../host/login.ts")).codexLogin(ctx, model).catch(() => undefined);
		noteResponse(message, { kind: "turn", model, accountId: login?.accountId });
	});
	pi.on("agent_settled", () => within(SETTLE_MS, flush()));
	pi.on("session_shutdown", async () => {
		void flush();
		writing = writing.then(async () => (await recorder.peek())?.close()).catch(() => {});
		await within(SHUTDOWN_MS, writing);
	});
	return { flush: () => flush(), noteLimits };
}
