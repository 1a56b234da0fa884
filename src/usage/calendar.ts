/** Dates and times in the process's time zone. A calendar day may have 23 or 25 hours, so `startOf` never adds `DAY`. */
export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const WEEK = 7 * DAY;

export type Period = "day" | "week" | "month";

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const two = (value: number) => String(value).padStart(2, "0");

/** The start of the period that holds `at`, or of the one `shift` periods on. Weeks begin on Monday. */
export function startOf(period: Period, at: number, shift = 0): number {
	const date = new Date(at);
	if (period === "month") return new Date(date.getFullYear(), date.getMonth() + shift).getTime();
	const days = period === "week" ? 7 * shift - ((date.getDay() + 6) % 7) : shift;
	return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days).getTime();
}

export function dateText(at: number): string {
	const date = new Date(at);
	return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

export function timeText(at: number): string {
	const date = new Date(at);
	return `${dateText(at)} ${two(date.getHours())}:${two(date.getMinutes())}`;
}

/** A time that is to come, as briefly as is clear: `13:09` today, `Wed 13:09` within the week, else with its date. */
export function upcomingTimeText(at: number, now: number): string {
	const [date, clock] = timeText(at).split(" ");
	if (date === dateText(now)) return `${clock}`;
	return `${at < startOf("day", now, 7) ? WEEKDAYS[new Date(at).getDay()] : date} ${clock}`;
}

/** `as of <time>` for a reading that is more than five minutes old. */
export function staleReadingText(observedAt: number, now: number): string | undefined {
	return now - observedAt > 5 * MINUTE ? `as of ${timeText(observedAt)}` : undefined;
}

/** Names the period that holds a time. It remembers the last one, since times mostly come in order. */
export function periodNamer(period: Period): (at: number) => string {
	let [from, to, name] = [0, 0, ""];
	return (at) => {
		if (at < from || at >= to) {
			[from, to] = [startOf(period, at), startOf(period, at, 1)];
			name = dateText(from).slice(0, period === "month" ? 7 : undefined);
		}
		return name;
	};
}

/** The start of a day written as `2026-03-29` or `20260329`. */
export function parseDay(text: string): number | undefined {
	const [, year, month, day] = /^(\d{4})-?(\d\d)-?(\d\d)$/.exec(text.trim()) ?? [];
	const at = new Date(Number(year), Number(month) - 1, Number(day)).getTime();
	return dateText(at) === `${year}-${month}-${day}` ? at : undefined;
}

export const iso = (at: number) => new Date(at).toISOString();
