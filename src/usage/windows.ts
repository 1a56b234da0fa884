/** An account's reset windows, worked out from what the backend said at different times. */
import { DAY, MINUTE, WEEK } from "./calendar.ts";
import type { Limit } from "./limits.ts";

export interface Window {
	start: number;
	/** When the backend last said that it would reset. */
	resetAt: number;
	/** When the window really ended. The current one has no end. */
	end?: number;
	/** `manual` began with a reset credit. `session-history` was never seen and is assumed. */
	source: "inferred" | "manual" | "session-history";
	/** The last reading of the limit in this window. */
	quota?: { at: number; usedPercent: number };
}

/** Reset times this close are the same one: the backend's predictions wobble, and its clock differs from ours. */
const TOLERANCE = 10 * MINUTE;

/** The limit that spend is tracked by: the weekly one, else the longest. The backend may list it first or second. */
export function trackedLimit(limits: readonly Limit[]): Limit | undefined {
	const long = limits.filter(({ seconds }) => seconds * 1000 >= DAY).sort((a, b) => b.seconds - a.seconds);
	return long.find(({ seconds }) => Math.abs(seconds * 1000 - WEEK) < DAY) ?? long[0];
}

/** The windows after one more reading. `redeemedAt` is when a reset credit was last spent. */
export function advanceWindows(windows: readonly Window[], limit: Limit, redeemedAt = 0): Window[] {
	const { resetAt, usedPercent, observedAt: at } = limit;
	const length = limit.seconds * 1000;
	const start = Math.min(resetAt - length, at);
	const reading = { resetAt, quota: { at, usedPercent } };
	const [previous, current] = [windows.at(-2), windows.at(-1)];
	if (!current) {
		const assumed = { start: start - length, resetAt: start, end: start, source: "session-history" } as const;
		return [assumed, { start, source: "inferred", ...reading }];
	}
	const lastReading = current.quota ?? { at: current.start, usedPercent: 0 };
	if (at < lastReading.at || resetAt < at - TOLERANCE) return [...windows];
	const earlier = windows.slice(0, -1);
	const resetMoved = Math.abs(resetAt - current.resetAt) > TOLERANCE;

	// The backend took an early reset back, so the window that it seemed to start never was.
	const predictsPrevious = previous?.quota && Math.abs(resetAt - previous.resetAt) <= TOLERANCE;
	if (resetMoved && predictsPrevious && at < previous.resetAt) {
		return [...windows.slice(0, -2), { ...previous, end: undefined, ...reading }];
	}

	const resetIsLater = resetMoved && resetAt > current.resetAt;
	const useDropped = usedPercent < lastReading.usedPercent - 1;
	const redeemed = redeemedAt >= lastReading.at && redeemedAt > current.start && (useDropped || resetIsLater);
	const beganSinceLastReading = start > lastReading.at - TOLERANCE && resetAt - length <= at + TOLERANCE;
	// An unused window has not begun: its reset slides ahead of the clock until the first request.
	const unused = lastReading.usedPercent === 0 && at < current.resetAt;
	const hasReset = resetIsLater && !unused && (useDropped || beganSinceLastReading);
	if (!redeemed && !hasReset) return [...earlier, { ...current, ...reading }];

	// The new window cannot have begun before the last reading of the old one.
	const boundary = redeemed && redeemedAt < current.resetAt ? redeemedAt : Math.max(start, lastReading.at);
	const closed = { ...current, end: Math.max(current.start, Math.min(boundary, current.resetAt)) };
	return [...earlier, closed, { start: boundary, source: boundary === redeemedAt ? "manual" : "inferred", ...reading }];
}
