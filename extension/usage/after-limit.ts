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
import { plural } from "../../src/common/text.ts";
import { asDeveloperMessage } from "../../src/context/developer.ts";
import { MINUTE, upcomingTimeText } from "../../src/usage/calendar.ts";
import { listCredits, redeemCredit } from "../../src/usage/credits.ts";
import { duration } from "../../src/usage/format.ts";
import { RESERVE_MODEL } from "../../src/usage/names.ts";
import { fetchQuotaStatus, type QuotaStatus } from "../../src/usage/quota.ts";
import { canWaitFor, LONGEST_WAIT_HOURS, resetTimeIn, type WaitOutcome } from "../../src/usage/reset-wait.ts";
import type { Host } from "../host/host.ts";
import { codexLogin } from "../host/login.ts";
import type { Choice } from "../host/questions.ts";
import { holdRunUntilReset } from "./countdown.ts";
import type { LimitDisplay } from "./limit-display.ts";
import { enterReserve, leaveReserve } from "./reserve.ts";

/** A request of the agent's that the backend refused for lack of quota. */
export interface QuotaRefusal {
	model: Model<Api>;
	/** The server's error object. */
	error: Record<string, unknown> | undefined;
	at: number;
}

type WayOn = "wait" | "reserve" | "credit" | "stop";

/** It states a fact and gives no order, because it stays in the history when the user cancels the wait. */
const INTERRUPTION_NOTE =
	"A usage limit interrupted the work above, and time may have passed. Its results still stand.";

export function createAfterLimit(host: Host, display: LimitDisplay) {
	const { pi } = host;
	/** Set from the end of a wait until a request succeeds or the run ends. */
	let waitedAt: number | undefined;

	/** Undefined where there is no usage endpoint, as with Sign in with ChatGPT on the `openai` provider. */
	async function checkQuota(ctx: ExtensionContext, model: Model<Api>, signal?: AbortSignal) {
		if (model.api !== CODEX_API) return undefined;
		const login = await codexLogin(ctx, model);
		const quota = await fetchQuotaStatus(login, model.id, signal);
		display.update(login.provider, login.accountId, quota.limits);
		return quota;
	}

	/** When the ordinary model can be used again, if that is known. */
	function resetTime({ model, error, at }: QuotaRefusal, quota: QuotaStatus | undefined): number | undefined {
		// Reserve's own reset is of no interest. Otherwise a second limit may be used up besides the one that refused.
		const own = model.id === RESERVE_MODEL ? undefined : resetTimeIn(error, at);
		const resetAt = Math.max(own ?? 0, (quota?.blocked && quota.resetAt) || 0);
		// A refusal right after a wait must name a later reset. Waiting again and again would be polling the model.
		return resetAt > (waitedAt ? waitedAt + MINUTE : 0) ? resetAt : undefined;
	}

	async function wait(ctx: ExtensionContext, model: Model<Api>, resetAt: number): Promise<WaitOutcome> {
		try {
			const outcome = await holdRunUntilReset(host, ctx, resetAt, (signal) => checkQuota(ctx, model, signal));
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
		const resetAt = resetTime(refusal, quota);
		if (resetAt === undefined || !canWaitFor(resetAt)) {
			const cause = resetAt ? `is more than ${LONGEST_WAIT_HOURS} hours away` : "is not known";
			host.tell(`The next reset ${cause}, so pi-codex does not wait for it.`, "warning");
			return false;
		}
		const outcome = await wait(ctx, refusal.model, resetAt);
		if (outcome === "reset") {
			await leaveReserve(host, ctx);
			continueTask();
		}
		return outcome !== "gave-up";
	}

	async function offerWaysOn(ctx: ExtensionContext, refusal: QuotaRefusal): Promise<void> {
		const { model } = refusal;
		const quota = await checkQuota(ctx, model).catch((error) => {
			host.tell(`Luna Reserve and reset credits could not be checked: ${errorMessage(error)}`, "warning");
			return undefined;
		});
		const resetAt = resetTime(refusal, quota);
		waitedAt = undefined;
		const onReserve = model.id !== RESERVE_MODEL && !!quota?.reserveOffered && (await enterReserve(host, ctx, model));
		if (!host.context()?.hasUI || host.settings().usage.resumeAfterLimit === "never") return;
		askHowToGoOn(ctx, model, { resetAt, onReserve, hasCredits: !!quota?.resetCredits }).catch((error) =>
			host.tell(explainError(error), "error"),
		);
	}

	async function askHowToGoOn(ctx: ExtensionContext, model: Model<Api>, possible: Possibilities): Promise<void> {
		// Once the session has moved on, an answer would continue something else than the interrupted task.
		const movedOn = new AbortController();
		const dismiss = () => movedOn.abort();
		const unsubscribe = [pi.on("agent_start", dismiss), pi.on("session_tree", dismiss)];
		try {
			const credits = possible.hasCredits ? await usableCredits(ctx, model) : 0;
			const choices = choicesFor(possible, credits);
			if (choices.every(({ id }) => id === "stop")) return;
			const answer = await host.ask(
				{ title: "Usage limit reached. How should the task go on?", choices },
				movedOn.signal,
			);
			if (!answer || answer.choice === "stop") return;
			if (answer.choice === "credit" && !(await spendCredit(ctx, model))) return;
			if (answer.choice !== "reserve") await leaveReserve(host, ctx);
			if (movedOn.signal.aborted) return;
			if (answer.choice === "wait") waitBeforeNextRequest(model, possible.resetAt ?? 0);
			continueTask();
		} finally {
			for (const stop of unsubscribe) stop();
		}
	}

	/** Waiting inside a run lets every way of stopping a run cancel it: Escape, RPC's `abort` and the phone's Stop. */
	function waitBeforeNextRequest(model: Model<Api>, resetAt: number): void {
		const unsubscribe = pi.on("turn_start", async (_event, ctx) => {
			unsubscribe();
			if ((await wait(ctx, model, resetAt)) === "gave-up") ctx.abort();
		});
	}

	async function usableCredits(ctx: ExtensionContext, model: Model<Api>): Promise<number> {
		try {
			return (await listCredits(await codexLogin(ctx, model))).available;
		} catch (error) {
			host.tell(`Reset credits could not be checked: ${errorMessage(error)}`, "warning");
			return 0;
		}
	}

	/** Resolves to whether the limits are reset. Picking the choice was the user's confirmation. */
	async function spendCredit(ctx: ExtensionContext, model: Model<Api>): Promise<boolean> {
		const result = await redeemCredit(host.agentDir, await codexLogin(ctx, model), undefined, async () => true);
		if (result) host.tell(result.message, result.done ? "info" : "warning");
		if (result?.done) display.forget(model.provider);
		return result?.done === true || result?.code === "nothing_to_reset";
	}

	return {
		waitInRun,
		offerWaysOn,
		noteSuccess(): void {
			waitedAt = undefined;
		},
	};
}

/** Which ways of going on are open. */
interface Possibilities {
	resetAt: number | undefined;
	onReserve: boolean;
	hasCredits: boolean;
}

/** The first choice is preselected, so it is never the credit: a stray Enter must not spend one. */
function choicesFor({ resetAt, onReserve }: Possibilities, credits: number): Choice<WayOn>[] {
	const free: Choice<WayOn>[] = [];
	if (resetAt !== undefined && canWaitFor(resetAt)) {
		const when = `${upcomingTimeText(resetAt, Date.now())} (in ${duration(resetAt - Date.now())})`;
		free.push({ id: "wait", label: `Wait for the reset at ${when} and go on` });
	}
	if (onReserve) free.push({ id: "reserve", label: "Go on now with Luna Reserve" });
	const label = `Spend 1 of ${plural(credits, "reset credit")} and go on now (cannot be undone)`;
	const paid: Choice<WayOn>[] = credits > 0 ? [{ id: "credit", label }] : [];
	const stop: Choice<WayOn> = { id: "stop", label: "Stop here" };
	return free.length > 0 ? [...free, ...paid, stop] : [stop, ...paid];
}
