/**
 * The moments at which a usage limit matters: a run that hits one, and a session that is on Luna Reserve. What happens
 * then is in `after-limit.ts` and `reserve.ts`, which load only when needed.
 */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { lazy } from "../../src/common/values.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";
import type { QuotaRefusal } from "./after-limit.ts";
import { ancestors } from "./branch.ts";
import type { LimitDisplay } from "./limit-display.ts";

const isOnReserve = ({ model }: ExtensionContext) => model?.id === RESERVE_MODEL;
const reserve = () => import("./reserve.ts");

export function handleLimitEvents(host: Host, transport: Transport, display: LimitDisplay): void {
	const { pi } = host;
	const afterLimit = lazy(async () => (await import("./after-limit.ts")).createAfterLimit(host, display));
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
	// Waiting here keeps the run open, so that print mode does not exit and queued messages are not spent on refusals.
	pi.on("agent_end", async (_event, ctx) => {
		if (!refusal || host.settings().usage.resumeAfterLimit !== "always") return;
		const latest = refusal;
		if (await (await afterLimit()).waitInRun(ctx, latest)) refusal = undefined;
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

function lastModelId({ sessionManager }: ExtensionContext): string | undefined {
	for (const entry of ancestors(sessionManager, sessionManager.getLeafId())) {
		if (entry.type === "model_change") return entry.modelId;
		if (entry.type === "message" && entry.message.role === "assistant") return entry.message.model;
	}
	return undefined;
}
