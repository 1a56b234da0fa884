/** Waiting for a usage limit to reset. It asks only the usage endpoint, never the model. */
import { setTimeout as sleep } from "node:timers/promises";
import { HOUR, MINUTE } from "./calendar.ts";
import type { QuotaStatus } from "./quota.ts";

export const LONGEST_WAIT_HOURS = 24;
const LONGEST_WAIT = LONGEST_WAIT_HOURS * HOUR;
/** The backend gives its reset time in whole seconds. */
const MARGIN = 1000;
/** Timers stand still while a laptop sleeps, so the wall clock is read this often. */
const TICK = 1000;
/** Between checks when the reset is late. Each pause is twice as long as the one before. */
const FIRST_PAUSE = 2000;
const LONGEST_PAUSE = 5 * MINUTE;
/** After a laptop wakes, its network may take a few seconds. Past this many checks, the model's answer decides. */
const MOST_UNANSWERED_CHECKS = 4;

export interface ResetWait {
	resetAt: number;
	signal: AbortSignal;
	/** Asks the usage endpoint. `unsupported` means that there is none, and `unreachable` that it may answer later. */
	check(): Promise<Pick<QuotaStatus, "blocked" | "resetAt"> | "unsupported" | "unreachable">;
	/** Runs about once a second, with the time of the next check. */
	onTick(checkAt: number): void;
}

/** `gave-up` means that the limit would last past the longest wait. */
export type WaitOutcome = "reset" | "cancelled" | "gave-up";

export const canWaitFor = (resetAt: number) => resetAt - Date.now() <= LONGEST_WAIT;

/** When the limit resets, by the server's error object. A length of time is best, since the two clocks may differ. */
export function resetTimeIn(error: Record<string, unknown> | undefined, refusedAt: number): number | undefined {
	const { resets_in_seconds: delay, resets_at: time } = error ?? {};
	if (typeof delay === "number") return refusedAt + delay * 1000;
	return typeof time === "number" && time > 0 ? time * 1000 : undefined;
}

export async function waitForReset(wait: ResetWait): Promise<WaitOutcome> {
	const { signal } = wait;
	const deadline = Date.now() + LONGEST_WAIT + MARGIN;
	let checkAt = wait.resetAt + MARGIN;
	let unanswered = 0;
	for (let pause = FIRST_PAUSE; checkAt <= deadline; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
		while (Date.now() < checkAt && !signal.aborted) {
			wait.onTick(checkAt);
			await sleep(Math.min(TICK, checkAt - Date.now()), undefined, { signal }).catch(() => {});
		}
		if (signal.aborted) return "cancelled";
		const quota = await wait.check();
		if (signal.aborted) return "cancelled";
		if (quota === "unsupported") return "reset";
		if (quota === "unreachable" ? ++unanswered === MOST_UNANSWERED_CHECKS : !quota.blocked) return "reset";
		const laterReset = quota === "unreachable" ? 0 : (quota.resetAt ?? 0) + MARGIN;
		checkAt = Math.max(laterReset, Date.now() + pause);
	}
	return "gave-up";
}
