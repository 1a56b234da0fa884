/**
 * The moments at which a usage limit matters: a run that hits one, and a session that is on Luna Reserve. What happens
 * then is in `after-limit.ts` and `reserve.ts`, which load only when needed.
 */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { AgentEndEvent, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API } from "../../src/common/codex-login.ts";
import { lazy } from "../../src/common/values.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";
import type { LimitReadings, QuotaRefusal } from "./after-limit.ts";
import { ancestors } from "./branch.ts";

const isOnReserve = ({ model }: ExtensionContext) => model?.id === RESERVE_MODEL;
const reserve = () => import("./reserve.ts");

export function handleLimitEvents(host: Host, transport: Transport, readings: LimitReadings): void {
	const { pi } = host;
	const afterLimit = lazy(async () => (await import("./after-limit.ts")).createAfterLimit(host, readings));
	/** Set while the agent's latest request is one that was refused for lack of quota. */
	let refusal: QuotaRefusal | undefined;

	transport.use({
		onFailure({ kind, error }, { model, kind: purpose }) {
			if (purpose === "turn") refusal = kind === "quota" ? { model, error, at: Date.now() } : undefined;
			return undefined;
		},
		onResponse(_response, { kind }) {
			if (kind !== "turn") return;
			refusal = undefined;
			void afterLimit.peek()?.then((loaded) => loaded.noteSuccess());
		},
	});
	// Waiting here keeps the run open, so that print mode does not exit.
	pi.on("agent_end", async ({ messages }, ctx) => {
		const latest = refusal;
		if (latest) {
			if (await (await afterLimit()).beforeRunEnds(ctx, latest)) refusal = undefined;
		} else if (ctx.model && endedAtLimit(messages, ctx.model) && !transport.carries(ctx.model)) {
			(await afterLimit()).endWithoutTransport(ctx);
		}
	});
	// Not before the run has settled, so that no retry of Pi's lands on Reserve.
	pi.on("agent_settled", async (_event, ctx) => {
		const latest = refusal;
		refusal = undefined;
		if (latest) await (await afterLimit()).offerNextSteps(ctx, latest);
	});
	pi.on("input", async (_event, ctx) => {
		if (isOnReserve(ctx) && ctx.isIdle()) await (await reserve()).leaveReserveIfQuotaIsBack(host, ctx);
	});
	pi.on("model_select", async ({ model, previousModel }) => {
		if (previousModel?.id === RESERVE_MODEL && model.id !== RESERVE_MODEL) (await reserve()).forgetOrdinaryModel(host);
	});
	// Reserve is in no catalog, so Pi cannot restore it.
	pi.on("session_start", async (_event, ctx) => {
		if (!isOnReserve(ctx) && lastModelId(ctx) === RESERVE_MODEL) await (await reserve()).resumeReserve(host, ctx);
	});
	host.onChange((ctx) => host.setStatus("reserve", isOnReserve(ctx) ? "Luna Reserve" : undefined));
}

/** Of a refusal that Pi's own transport met, only the error's text is known. */
function endedAtLimit(messages: AgentEndEvent["messages"], model: Model<Api>): boolean {
	const last = messages.at(-1);
	if (model.api !== CODEX_API || last?.role !== "assistant" || last.provider !== model.provider) return false;
	return /usage limit/i.test(last.errorMessage ?? "");
}

function lastModelId({ sessionManager }: ExtensionContext): string | undefined {
	for (const entry of ancestors(sessionManager, sessionManager.getLeafId())) {
		if (entry.type === "model_change") return entry.modelId;
		if (entry.type === "message" && entry.message.role === "assistant") return entry.message.model;
	}
	return undefined;
}
