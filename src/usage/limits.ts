/** The plan's limits as ordinary responses report them, and their wording for the footer, warnings and status. */
import { isRecord } from "../common/values.ts";
import { DAY, upcomingTimeText } from "./calendar.ts";

/** One reading of one limit. A limit is identified by the length of its window. */
export interface Limit {
	seconds: number;
	usedPercent: number;
	resetAt: number;
	observedAt: number;
}

/** The user is warned when a limit falls to each of these percentages. From the first on, its reset time is shown. */
const WARNING_LEVELS = [25, 10, 5] as const;

/** The limits in a `codex.rate_limits` event. Those of single models and features are left out. */
export function limitsInEvent(event: Record<string, unknown>, at: number): Limit[] {
	const { rate_limits: windows } = event;
	if (!isRecord(windows) || (event.metered_limit_name ?? event.limit_name ?? "codex") !== "codex") return [];
	return readLimits((place, field) => Object(windows[place])[field], at);
}

export function limitsInHeaders(headers: Record<string, string>, at: number): Limit[] {
	return readLimits((place, field) => headers[`x-codex-${place}-${field.replace("_", "-")}`], at);
}

function readLimits(read: (place: string, field: string) => unknown, observedAt: number): Limit[] {
	return ["primary", "secondary"].flatMap((place) => {
		const number = (field: string) => Number.parseFloat(String(read(place, field)));
		const usedPercent = number("used_percent");
		const seconds = number("window_minutes") * 60;
		const resetAt = number("reset_at") * 1000;
		const plausible = usedPercent >= 0 && seconds > 0 && seconds < 1e9 && resetAt > 0 && resetAt < 1e13;
		return plausible ? { usedPercent, seconds, resetAt, observedAt } : [];
	});
}

/** The newest reading of each limit, shortest window first. Of two from the same moment, the earlier in the list wins. */
export function newestLimits(readings: readonly Limit[]): Limit[] {
	const newestFirst = readings.toSorted((a, b) => b.observedAt - a.observedAt);
	return newestFirst
		.filter((limit) => limit === newestFirst.find(({ seconds }) => seconds === limit.seconds))
		.sort((a, b) => a.seconds - b.seconds);
}

/** `5-hour`, `weekly`, `30-day` and so on. */
export function limitName({ seconds }: Pick<Limit, "seconds">): string {
	const hours = Math.round(seconds / 3600);
	const days = Math.round((seconds * 1000) / DAY);
	if (hours < 24) return seconds < 3540 ? `${Math.round(seconds / 60)}-minute` : `${hours}-hour`;
	return days === 7 ? "weekly" : days === 1 ? "daily" : `${days}-day`;
}

export const percentLeft = ({ usedPercent }: Limit) => Math.max(0, Math.round(100 - usedPercent));

/** The lowest warning level that a limit has fallen to, if any. */
export const warningLevel = (limit: Limit) => WARNING_LEVELS.findLast((level) => percentLeft(limit) <= level);

/** Such as `5h 3% left (resets 13:09), week 40% left`. A second low limit is cut short, to fit 80 columns. */
export function footerText(limits: readonly Limit[], now: number): string {
	const firstLow = limits.find(warningLevel);
	const parts = limits.map((limit) => {
		const amount = `${shortLimitName(limit)} ${percentLeft(limit)}%`;
		if (!warningLevel(limit)) return `${amount} left`;
		const reset = upcomingTimeText(limit.resetAt, now);
		return limit === firstLow ? `${amount} left (resets ${reset})` : `${amount} (${reset})`;
	});
	return parts.join(", ");
}

/** `5h`, `week`, `30d` and so on. */
function shortLimitName(limit: Limit): string {
	return limitName(limit)
		.replace(/-(\w)\w+/, "$1")
		.replace("weekly", "week");
}

/** Such as `5-hour limit: 3% left, resets 13:09`. */
export function limitLine(limit: Limit, now: number): string {
	return `${limitName(limit)} limit: ${percentLeft(limit)}% left, resets ${upcomingTimeText(limit.resetAt, now)}`;
}

/** Returns a function that tells whether a reading deserves a warning: once for each level, limit and window. */
export function createWarningFilter(): (reading: Limit) => boolean {
	/** The reading that caused each limit's last warning, by the length of its window. */
	const warned = new Map<number, Limit>();
	return (reading) => {
		const last = warned.get(reading.seconds);
		// Readings wobble by a percent or so. A rise of more than this is an early reset.
		const hasReset = last && (reading.observedAt > last.resetAt || percentLeft(reading) > percentLeft(last) + 5);
		if (hasReset) warned.delete(reading.seconds);
		const level = warningLevel(reading);
		const warnedLevel = last && !hasReset ? warningLevel(last) : undefined;
		if (!level || (warnedLevel && warnedLevel <= level)) return false;
		warned.set(reading.seconds, reading);
		return true;
	};
}
