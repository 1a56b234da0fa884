/** The question that follows a run which has hit a usage limit, and the reset credit that one of its answers spends. */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../src/common/errors.ts";
import { plural } from "../../src/common/text.ts";
import { upcomingTimeText } from "../../src/usage/calendar.ts";
import { listCredits, redeemCredit } from "../../src/usage/credits.ts";
import { duration } from "../../src/usage/format.ts";
import { fetchQuotaStatus } from "../../src/usage/quota.ts";
import { canWaitFor, hasResetSince, type ReachedLimit } from "../../src/usage/reset-wait.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";
import type { Choice } from "../host/questions.ts";
import { confirmSpending } from "./credit-question.ts";

type NextStep = "wait" | "reserve" | "credit" | "stop";

/** A task that a usage limit has ended. */
export interface InterruptedTask {
	host: Host;
	ctx: ExtensionContext;
	/** The model whose request was refused. */
	model: Model<Api>;
	limit: ReachedLimit;
	/** Whether the session has just switched to Luna Reserve. */
	onReserve: boolean;
}

const CREDIT_QUESTION = "Spend a credit to reset your Codex limits now? This cannot be undone.";

/** Resolves to `stop` when there is nothing to offer or the question is dismissed, and to `credit` only once confirmed. */
export async function askForNextStep(task: InterruptedTask, signal: AbortSignal): Promise<NextStep> {
	const choices = choicesFor(task, task.limit.quota?.resetCredits ? await countUsableCredits(task) : 0);
	if (choices.every(({ id }) => id === "stop")) return "stop";
	while (true) {
		const answer = await task.host.ask({ title: "Usage limit reached. How should the task go on?", choices }, signal);
		if (answer?.choice !== "credit") return answer?.choice ?? "stop";
		// In the terminal, one stray key could have picked it. An RPC client's answer is its confirmation.
		if (task.ctx.mode !== "tui" || (await confirmSpending(task.host, CREDIT_QUESTION, signal))) return "credit";
	}
}

/** Resolves to whether the limits are reset. The user has confirmed already. */
export async function spendCreditIfNeeded({ host, ctx, model, limit }: InterruptedTask): Promise<boolean> {
	const login = await codexLogin(ctx, model);
	// The question may have stood open overnight, or have been answered in another Pi that hit the same limit.
	if (hasResetSince(limit, await fetchQuotaStatus(login, model.id))) {
		host.tell("The limit has reset in the meantime, so no credit was spent.");
		return true;
	}
	const result = await redeemCredit(host.agentDir, login, undefined, async () => true);
	if (result) host.tell(result.message, result.done ? "info" : "warning");
	return result?.done === true || result?.code === "nothing_to_reset";
}

async function countUsableCredits({ host, ctx, model }: InterruptedTask): Promise<number> {
	try {
		return (await listCredits(await codexLogin(ctx, model))).available;
	} catch (error) {
		host.tell(`Reset credits could not be checked: ${errorMessage(error)}`, "warning");
		return 0;
	}
}

/** The first choice is preselected, so it is never the credit: a stray Enter must not spend one. */
function choicesFor({ limit: { resetAt }, onReserve }: InterruptedTask, credits: number): Choice<NextStep>[] {
	const free: Choice<NextStep>[] = [];
	if (resetAt !== undefined && canWaitFor(resetAt)) {
		const when = `${upcomingTimeText(resetAt, Date.now())} (in ${duration(resetAt - Date.now())})`;
		free.push({ id: "wait", label: `Wait for the reset at ${when} and go on` });
	}
	if (onReserve) free.push({ id: "reserve", label: "Go on now with Luna Reserve" });
	const label = `Spend 1 of ${plural(credits, "reset credit")} and go on now (cannot be undone)`;
	const paid: Choice<NextStep>[] = credits > 0 ? [{ id: "credit", label }] : [];
	const stop: Choice<NextStep> = { id: "stop", label: "Stop here" };
	return free.length > 0 ? [...free, ...paid, stop] : [stop, ...paid];
}
