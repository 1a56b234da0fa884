/** Waiting for a usage limit to reset. It asks only the usage endpoint, never the model. */
import { setTimeout as sleep } from "node:timers/promises";
import { EndpointUnavailable } from "./backend.ts";
import { HOUR, MINUTE } from "./calendar.ts";
import type { QuotaStatus } from "./quota.ts";

export const LONGEST_WAIT_HOURS = 24;
const LONGEST_WAIT = LONGEST_WAIT_HOURS * HOUR;
/** The backend gives its reset time in whole seconds. */
const MARGIN = 1000;
/** Timers stand still while a laptop sleeps, so the wall clock is read this often. */
const TICK = 1000;
/** Between checks before the reset is due. A reset credit, spent here or on another device, lifts a limit early. */
const EARLY_CHECK_PAUSE = MINUTE;
/** Between checks when the reset is late. Each pause is twice as long as the one before. */
const FIRST_PAUSE = 2000;
const LONGEST_PAUSE = 5 * MINUTE;
/** A laptop that wakes needs time to find its network. After this many checks, about two minutes, the task goes on. */
const MOST_UNANSWERED_CHECKS = 7;

/** A usage limit that has refused a request. */
export interface ReachedLimit {
	/** When the ordinary model can be used again, if that is known. */
	resetAt: number | undefined;
	/** What the usage endpoint said right after the refusal, if it answered. */
	quota: QuotaStatus | undefined;
}

export interface ResetWait {
	signal: AbortSignal;
	/** Asks the usage endpoint. Resolves to undefined for a provider that has none. */
	checkQuota(): Promise<QuotaStatus | undefined>;
	/** Runs about once a second, with the time at which the reset is now expected. */
	onTick(dueAt: number): void;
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

/** Whether a limit has reset since its refusal, by itself or through a credit. `now` is the endpoint's latest answer. */
export function hasResetSince({ resetAt = Infinity, quota: then }: ReachedLimit, now: QuotaStatus): boolean {
	const creditWasSpent = now.resetCredits < (then?.resetCredits ?? 0);
	return creditWasSpent || (!now.blocked && (then?.blocked === true || resetAt <= Date.now()));
}

export async function waitForReset(limit: ReachedLimit, wait: ResetWait): Promise<WaitOutcome> {
	const deadline = Date.now() + LONGEST_WAIT + MARGIN;
	// An endpoint that did not report this limit, such as that of a single model, cannot report its end either.
	const checksEarly = limit.quota?.blocked === true;
	let dueAt = (limit.resetAt ?? 0) + MARGIN;
	let pause = FIRST_PAUSE;
	let unanswered = 0;
	while (true) {
		await countDown(wait, checksEarly ? Math.min(dueAt, Date.now() + EARLY_CHECK_PAUSE) : dueAt, dueAt);
		if (wait.signal.aborted) return "cancelled";
		const isDue = Date.now() >= dueAt;
		const quota = await askEndpoint(limit, wait);
		if (wait.signal.aborted) return "cancelled";
		if (typeof quota === "object" && !quota.blocked) return "reset";
		if (!isDue) continue;
		if (quota === "unsupported" || (quota === "unreachable" && ++unanswered === MOST_UNANSWERED_CHECKS)) return "reset";
		dueAt = Date.now() + pause;
		pause = Math.min(pause * 2, LONGEST_PAUSE);
		if (quota === "unreachable") continue;
		dueAt = Math.max(dueAt, (quota.resetAt ?? 0) + MARGIN);
		if (dueAt > deadline) return "gave-up";
	}
}

async function countDown({ signal, onTick }: ResetWait, until: number, dueAt: number): Promise<void> {
	while (Date.now() < until && !signal.aborted) {
		onTick(dueAt);
		await sleep(Math.min(TICK, until - Date.now()), undefined, { signal }).catch(() => {});
	}
}

/** `unsupported` means that there is no usage endpoint, and `unreachable` that it may answer later. */
async function askEndpoint(limit: ReachedLimit, wait: ResetWait): Promise<QuotaStatus | "unsupported" | "unreachable"> {
	try {
		return (await wait.checkQuota()) ?? "unsupported";
	} catch (error) {
		// Without a network, renewing the login fails too, so any failure of an endpoint that has answered may pass.
		return limit.quota || error instanceof EndpointUnavailable ? "unreachable" : "unsupported";
	}
}
