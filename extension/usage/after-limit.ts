/**
 * What happens once a run has hit a usage limit. With `usage.resumeAfterLimit: always`, the run stays open and waits.
 * Otherwise it ends with its error, the session moves to Luna Reserve if the backend offers that, and the user is asked
 * how to go on. The question holds nothing up, so an RPC client that ignores it sees an ordinary failed run.
 *
 * Going on never repeats a tool call: the refused request ran none, and the next request carries the same history.
 */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { CODEX_API } from "../../src/common/codex-login.ts";
import { errorMessage, explainError } from "../../src/common/errors.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { MINUTE } from "../../src/usage/calendar.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import { fetchQuotaStatus, type QuotaStatus } from "../../src/usage/quota.ts";
import {
	canWaitFor,
	LONGEST_WAIT_HOURS,
	type ReachedLimit,
	resetTimeIn,
	type WaitOutcome,
} from "../../src/usage/reset-wait.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";
import { holdRunUntilReset } from "./countdown.ts";
import type { LimitDisplay } from "./limit-display.ts";
import { askForNextStep, type InterruptedTask, spendCreditIfNeeded } from "./limit-question.ts";
import { giveBackQueuedMessages, holdQueuedMessages } from "./queued-messages.ts";
import { enterReserve, isSelected, leaveReserve } from "./reserve.ts";
import type { Tracking } from "./tracking.ts";

/** A request of the agent's that the backend refused for lack of quota. */
export interface QuotaRefusal {
	model: Model<Api>;
	/** The server's error object. */
	error: Record<string, unknown> | undefined;
	at: number;
}

/** Where what is learned about the limits goes. */
export interface LimitReadings {
	note: Tracking["noteLimits"];
	forget: LimitDisplay["forget"];
}

/** Tells the model why it is called again. It states a fact and gives no order, because it stays in the history when the user cancels the wait. */
const INTERRUPTION_NOTE =
	"A usage limit interrupted the work above, and time may have passed. Its results still stand.";

const NO_WAIT_WITHOUT_TRANSPORT =
	"pi-codex cannot wait for the reset, because Pi's own transport is in use, as with Extra tools only or Voice only.";

export function createAfterLimit(host: Host, readings: LimitReadings) {
	const { pi } = host;
	/** When the last wait ended, until a request has succeeded or the user is asked how to go on. */
	let waitedAt: number | undefined;

	/** Undefined where there is no usage endpoint, as with Sign in with ChatGPT on the `openai` provider. */
	async function checkQuota(ctx: ExtensionContext, model: Model<Api>, signal?: AbortSignal) {
		if (model.api !== CODEX_API) return undefined;
		const login = await codexLogin(ctx, model);
		const quota = await fetchQuotaStatus(login, model.id, signal);
		readings.note(model, login.accountId, quota.limits);
		return quota;
	}

	function reachedLimit({ model, error, at }: QuotaRefusal, quota: QuotaStatus | undefined): ReachedLimit {
		// A refusal of Luna Reserve names Reserve's own reset, but the wait is for the ordinary model.
		const inRefusal = model.id === RESERVE_MODEL ? undefined : resetTimeIn(error, at);
		// A second limit may be used up besides the one that refused.
		const resetAt = Math.max(inRefusal ?? 0, (quota?.blocked && quota.resetAt) || 0);
		// A refusal right after a wait must name a later reset. Waiting again and again would be polling the model.
		return { quota, resetAt: resetAt > (waitedAt ? waitedAt + MINUTE : 0) ? resetAt : undefined };
	}

	async function wait(ctx: ExtensionContext, model: Model<Api>, limit: ReachedLimit): Promise<WaitOutcome> {
		try {
			const outcome = await holdRunUntilReset(host, ctx, limit, (signal) => checkQuota(ctx, model, signal));
			if (outcome === "gave-up")
				host.tell(`The usage limit will not reset within ${LONGEST_WAIT_HOURS} hours.`, "warning");
			if (outcome !== "reset") return outcome;
			waitedAt = Date.now();
			host.tell("The wait for the usage limit is over, and the task goes on.");
			return outcome;
		} catch (error) {
			host.tell(explainError(error), "warning");
			return "gave-up";
		}
	}

	/** Sends the model its history again, in the open run or in a new one. */
	function continueTask(): void {
		const note = { customType: "pi-codex-limit-resume", content: INTERRUPTION_NOTE, display: false };
		pi.sendMessage(asDeveloperMessage(note), { deliverAs: "steer", triggerTurn: true });
	}

	/** Resolves to whether the refusal is dealt with. If not, the run ends as it does under `ask`. */
	async function waitInRun(ctx: ExtensionContext, refusal: QuotaRefusal): Promise<boolean> {
		const quota = await checkQuota(ctx, refusal.model, ctx.signal).catch(() => undefined);
		if (ctx.signal?.aborted) return true;
		const limit = reachedLimit(refusal, quota);
		const { resetAt } = limit;
		if (resetAt === undefined || !canWaitFor(resetAt)) {
			const cause = resetAt ? `is more than ${LONGEST_WAIT_HOURS} hours away` : "is not known";
			host.tell(`The next reset ${cause}, so pi-codex does not wait for it.`, "warning");
			return false;
		}
		const outcome = await wait(ctx, refusal.model, limit);
		if (outcome === "reset") {
			await leaveReserve(host, ctx);
			continueTask();
		}
		return outcome !== "gave-up";
	}

	/** For a run that is still open. Resolves to whether the refusal is dealt with. */
	async function beforeRunEnds(ctx: ExtensionContext, refusal: QuotaRefusal): Promise<boolean> {
		const { resumeAfterLimit } = host.settings().usage;
		if (resumeAfterLimit === "always" && (await waitInRun(ctx, refusal))) return true;
		// Queued messages go to the model that is selected by now, and another one may answer them.
		if (!isSelected(host, refusal.model)) return false;
		if (ctx.hasUI && resumeAfterLimit !== "never") holdQueuedMessages(host, ctx);
		else giveBackQueuedMessages(host, ctx);
		return false;
	}

	/** For a run whose refusal came through Pi's own transport, which does not pass on when the limit resets. */
	function endWithoutTransport(ctx: ExtensionContext): void {
		if (host.settings().usage.resumeAfterLimit === "always") host.tell(NO_WAIT_WITHOUT_TRANSPORT, "warning");
		giveBackQueuedMessages(host, ctx);
	}

	/** For a run that has ended. It resolves once the question is open, and does not wait for the answer. */
	async function offerNextSteps(ctx: ExtensionContext, refusal: QuotaRefusal): Promise<void> {
		const { model } = refusal;
		const quota = await checkQuota(ctx, model).catch((error) => {
			host.tell(`Luna Reserve and reset credits could not be checked: ${errorMessage(error)}`, "warning");
			return undefined;
		});
		const limit = reachedLimit(refusal, quota);
		waitedAt = undefined;
		// Older releases of Pi may have started the next run while the endpoint was asked.
		if (!host.context()?.isIdle()) return;
		const onReserve = model.id !== RESERVE_MODEL && !!quota?.reserveOffered && (await enterReserve(host, ctx, model));
		if (!host.context()?.hasUI || host.settings().usage.resumeAfterLimit === "never") return;
		askAndContinue({ host, ctx, model, limit, onReserve }).catch((error) => host.tell(explainError(error), "error"));
	}

	async function askAndContinue(task: InterruptedTask): Promise<void> {
		// Once the session has moved on, an answer would continue something else than the interrupted task.
		const movedOn = new AbortController();
		const dismiss = () => movedOn.abort();
		const unsubscribe = [pi.on("agent_start", dismiss), pi.on("session_tree", dismiss)];
		// Only while the question is open, since leaving Reserve selects a model too.
		const stopWatchingModel = pi.on("model_select", dismiss);
		let goesOn = false;
		try {
			const step = await askForNextStep(task, movedOn.signal).finally(stopWatchingModel);
			if (step === "stop") return;
			if (step === "credit") {
				if (!(await spendCreditIfNeeded(task))) return;
				readings.forget(task.model.provider);
			}
			if (step !== "reserve") await leaveReserve(host, task.ctx);
			if (movedOn.signal.aborted) return;
			if (step === "wait") waitBeforeNextRequest(task);
			continueTask();
			goesOn = true;
		} finally {
			for (const stop of unsubscribe) stop();
			if (!goesOn && host.context()?.isIdle()) giveBackQueuedMessages(host, task.ctx);
		}
	}

	/** Waiting inside a run lets every way of stopping a run cancel it: Escape, RPC's `abort` and the phone's Stop. */
	function waitBeforeNextRequest({ model, limit }: InterruptedTask): void {
		const unsubscribe = pi.on("turn_start", async (_event, ctx) => {
			unsubscribe();
			if ((await wait(ctx, model, limit)) === "gave-up") ctx.abort();
		});
	}

	return {
		beforeRunEnds,
		endWithoutTransport,
		offerNextSteps,
		noteSuccess(): void {
			waitedAt = undefined;
		},
	};
}
