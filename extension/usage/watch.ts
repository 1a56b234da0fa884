/** The moments at which Luna Reserve may begin or end. What happens then is in `reserve.ts`. */

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API } from "../../src/common/codex-login.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";
import { ancestors } from "./branch.ts";

const onReserve = ({ model }: ExtensionContext) => model?.id === RESERVE_MODEL;
const reserve = () => import("./reserve.ts");

export function watchQuota(host: Host, transport: Transport): void {
	const { pi } = host;
	let exhausted: ExtensionContext["model"];

	transport.use({
		onFailure({ kind }, { model, kind: purpose }) {
			if (kind === "quota" && purpose === "turn" && model.api === CODEX_API) exhausted = model;
			return undefined;
		},
	});
	// Not before the run has settled, so that no retry of Pi's lands on Reserve.
	pi.on("agent_settled", async (_event, ctx) => {
		const model = exhausted;
		exhausted = undefined;
		if (model && model.id !== RESERVE_MODEL) await (await reserve()).enter(host, ctx, model);
	});
	pi.on("input", async (_event, ctx) => {
		if (onReserve(ctx) && ctx.isIdle()) await (await reserve()).leave(host, ctx);
	});
	pi.on("model_select", async ({ model, previousModel }) => {
		if (previousModel?.id === RESERVE_MODEL && model.id !== RESERVE_MODEL) (await reserve()).forgetReturn(host);
	});
	// Reserve is in no catalog, so Pi cannot restore it.
	pi.on("session_start", async (_event, ctx) => {
		if (!onReserve(ctx) && lastModelId(ctx) === RESERVE_MODEL) await (await reserve()).resume(host, ctx);
	});
	host.onChange((ctx) => host.setStatus("reserve", onReserve(ctx) ? "Luna Reserve" : undefined));
}

function lastModelId({ sessionManager }: ExtensionContext): string | undefined {
	for (const entry of ancestors(sessionManager, sessionManager.getLeafId())) {
		if (entry.type === "model_change") return entry.modelId;
		if (entry.type === "message" && entry.message.role === "assistant") return entry.message.model;
	}
	return undefined;
}
