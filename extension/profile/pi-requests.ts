/**
 * What a request still gets from us when Pi's own transport sends it, as for Copilot and older OpenAI models: mended
 * history, verbosity and `strict: false`. If the server refuses it, it goes once more without the last two.
 */
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isRecord } from "../../src/common/values.ts";
import type { RefusalRecord } from "../../src/transport/ladder.ts";
import type { RequestBody } from "../../src/transport/types.ts";
import { createRescue, lastReplyOf } from "../host/failed-run.ts";
import type { Host } from "../host/host.ts";
import type { Transport } from "../transport/index.ts";

const loadEdits = () => import("../../src/transport/pi-requests.ts");

export function editRequestsThatPiSends(host: Host, transport: Pick<Transport, "carries"> | undefined): void {
	const { pi } = host;
	const refusals = new Map<string, RefusalRecord>();
	/** `extras`: the latest request had additions of ours. `retry`: it is being sent again without them. */
	let latest: "plain" | "extras" | "retry" = "plain";
	const resend = createRescue(pi, async (event) => {
		const reply = latest === "retry" && lastReplyOf(event);
		return reply ? { entries: [...event.entries, reply.removal], continue: true } : undefined;
	});

	function refusalsOf({ model }: ExtensionContext): RefusalRecord {
		const name = `${model?.provider}/${model?.id}`;
		const record = refusals.get(name) ?? new Map();
		refusals.set(name, record);
		return record;
	}

	pi.on("before_provider_request", async ({ payload }, ctx) => {
		const { model } = ctx;
		const profile = host.profile();
		const isRetry = latest === "retry";
		if (!isRetry) latest = "plain";
		const isResponsesBody = isRecord(payload) && Array.isArray(payload.input) && model?.api.endsWith("-responses");
		if (!isResponsesBody || !model || profile.adapter === "off" || transport?.carries(model)) return undefined;
		const { mendHistory, withExtras, pausedExtras } = await loadEdits();
		const mended = mendHistory(payload as RequestBody, profile);
		if (isRetry || pausedExtras(refusalsOf(ctx)).length > 0) return mended;
		const extended = withExtras(mended, profile, model.compat, host.settings().openai.verbosity);
		if (extended) latest = "extras";
		return extended ?? mended;
	});

	async function afterReply(
		{ stopReason, errorMessage = "", provider, model }: AssistantMessage,
		ctx: ExtensionContext,
	) {
		const { mayBeRefusalOfExtras, pauseExtra } = await loadEdits();
		const wasRetry = latest === "retry";
		latest = "plain";
		if (wasRetry && stopReason !== "error" && stopReason !== "aborted") {
			pauseExtra(refusalsOf(ctx), "metadata");
			host.warnOnce(
				`${provider}/${model} refused verbosity or the tools' strict field. Going on without, and trying again later.`,
			);
		}
		if (wasRetry || stopReason !== "error" || !mayBeRefusalOfExtras(errorMessage)) return;
		// A Pi that cannot continue a failed run sends the next prompt as the retry.
		latest = "retry";
		resend.arm();
	}
	pi.on("message_end", ({ message }, ctx) =>
		message.role === "assistant" && latest !== "plain" ? afterReply(message, ctx) : undefined,
	);
}
