import { clamp } from "../common/values.ts";

export const BYTES_PER_TOKEN = 4;

/** At most about `limit` bytes: the start and the end, with a count of what lies between. */
export function clipMiddle(text: string, limit: number): string {
	const bytes = Buffer.from(text);
	if (bytes.length <= limit) return text;
	const half = Math.floor(limit / 2);
	const start = bytes.toString("utf8", 0, half).replace(/\ufffd$/, "");
	const end = bytes.toString("utf8", bytes.length - half).replace(/^\ufffd{1,3}/, "");
	return `${start}\n[${text.length - start.length - end.length} characters left out]\n${end}`;
}

/** A count from the model: the default when absent, else between 1 and `max`. */
export function count(value: number | null | undefined, fallback: number, max: number): number {
	return clamp(value ?? fallback, 1, max);
}
