/** What to do after each failed attempt of one request. */
import type { Failure } from "./failure.ts";
import type { Delivery } from "./types.ts";

/** Where an attempt failed: over SSE, in a handshake, or on a socket that it opened or found open. */
export type AttemptStage = "sse" | "handshake" | "new" | "reused";
/** A number is the wait in milliseconds before the next attempt. `fallback` goes on over SSE. */
export type Remedy = number | "fallback" | "fail";

const FIRST_BACKOFF_MS = 200;
const MAX_BACKOFF_MS = 10_000;
/** An attempt that timed out or could not connect uses up this many retries, since more seldom help. */
const RETRIES_PER_SLOW_FAILURE = 3;
const TOO_MANY_REQUESTS = 429;

/** Returns the function that one request asks after each failed attempt. It counts the retries. */
export function createRecovery({
	maxRetries,
	maxRetryDelayMs,
}: Delivery): (failure: Failure, stage: AttemptStage) => Remedy {
	let retriesUsed = 0;
	let waits = 0;
	let socketRenewed = false;

	/** The next wait: none at first, then doubling, with jitter so that many sessions do not retry at the same moment. */
	function backoff(): number {
		const base = waits++ === 0 ? 0 : Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (waits - 2));
		return Math.round(base * (0.9 + Math.random() * 0.2));
	}

	function fallBack(): Remedy {
		retriesUsed = 0;
		waits = 0;
		return "fallback";
	}

	/** Retries after the wait that the server names. A 429 without one may last hours, so only `slow_down` is retried. */
	function afterThrottling({ retryAfterMs, code, status }: Failure, afterRefusal: () => Remedy): Remedy {
		if (retryAfterMs === undefined && status === TOO_MANY_REQUESTS && code !== "slow_down") return afterRefusal();
		waits ||= 1;
		return ++retriesUsed > maxRetries ? "fail" : (retryAfterMs ?? backoff());
	}

	return (failure, stage) => {
		const { kind, retryAfterMs = 0 } = failure;
		// A new socket cures an expired one, and one that was opened with a token that has since expired.
		if (!socketRenewed && (kind === "expired" || kind === "authentication")) {
			socketRenewed = true;
			return stage === "handshake" && kind === "authentication" ? fallBack() : 0;
		}
		if (retryAfterMs > maxRetryDelayMs) return "fail";
		// A server that will not open a socket may still answer a POST.
		const afterRefusal = () => (stage === "handshake" ? fallBack() : "fail");
		switch (kind) {
			case "quota":
			case "policy":
			case "context-length":
				return "fail";
			case "overloaded":
				return failure.retryAfterMs === undefined ? "fail" : afterThrottling(failure, afterRefusal);
			case "authentication":
			case "challenge":
			case "request":
				return afterRefusal();
			case "too-large":
				return stage === "sse" ? "fail" : fallBack();
			case "rate-limit":
				return afterThrottling(failure, afterRefusal);
			default:
				retriesUsed += kind === "timeout" || stage === "handshake" ? RETRIES_PER_SLOW_FAILURE : 1;
				if (retriesUsed <= maxRetries) return Math.max(retryAfterMs, backoff());
				return stage === "sse" ? "fail" : fallBack();
		}
	};
}
