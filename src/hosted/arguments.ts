/** In strict mode a model fills every optional field, with values such as `""`, `0` and `[]`. Those mean "not given". */
import { isRecord } from "../common/values.ts";

/** The fields in which 0 is a real value: the first link, and the first page. */
const COUNTED_FROM_ZERO = ["id", "pageno"];

function isFiller(name: string, value: unknown): boolean {
	if (Array.isArray(value)) return value.length === 0;
	return value === "" || value === null || (value === 0 && !COUNTED_FROM_ZERO.includes(name));
}

/** The arguments without filler, at any depth. A command with no text left in it, such as `{"q":""}`, goes too. */
export function withoutFiller(given: unknown): unknown {
	if (Array.isArray(given)) {
		const hasText = (entry: unknown) =>
			isRecord(entry) ? Object.values(entry).some((value) => typeof value === "string") : entry !== "";
		return given.map(withoutFiller).filter(hasText);
	}
	if (!isRecord(given)) return given;
	const entries = Object.entries(given).map(([name, value]) => [name, withoutFiller(value)] as const);
	return Object.fromEntries(entries.filter(([name, value]) => !isFiller(name, value)));
}
