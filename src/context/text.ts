export const CHARS_PER_TOKEN = 4;

/** At most about `limit` characters: the start and the end, with a count of what lies between. */
export function clipMiddle(text: string, limit: number): string {
	if (text.length <= limit) return text;
	const half = Math.floor(limit / 2);
	const gap = `\n[${text.length - 2 * half} characters left out]\n`;
	return `${text.slice(0, half)}${gap}${text.slice(text.length - half)}`.toWellFormed();
}

/** A count from the model: the default when absent, else between 1 and `max`. */
export function count(value: number | null | undefined, fallback: number, max: number): number {
	return Math.max(1, Math.min(Math.trunc(value ?? fallback), max));
}
