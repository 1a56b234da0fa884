/** Compares a file's bytes with fixed text, without decoding them or allocating anything. Both scanners build on it. */
import { POLLING_TOOLS } from "../polling.ts";

/** Stands in place of a position. `skip` passes it on, so a chain of calls needs only one check at its end. */
export const NOT_FOUND = -1;

export type Literal = ReturnType<typeof literal>;

/** Text of 8 to 24 bytes, as the three overlapping eight-byte numbers that cover it. */
export function literal(text: string) {
	const bytes = Buffer.from(text);
	const lastOffset = bytes.length - 8;
	const [first, middle, last] = [0, lastOffset >> 1, lastOffset].map((at) => bytes.readDoubleBE(at));
	return { first, middle, last, lastOffset };
}

/** The position after `text`, if that stands at `at` and ends before `end`. */
export function skip(view: DataView, at: number, end: number, text: Literal): number {
	const { lastOffset } = text;
	return at >= 0 &&
		at + lastOffset + 8 <= end &&
		view.getFloat64(at) === text.first &&
		view.getFloat64(at + (lastOffset >> 1)) === text.middle &&
		view.getFloat64(at + lastOffset) === text.last
		? at + lastOffset + 8
		: NOT_FOUND;
}

export const NAME_KEY = Buffer.from('"name":"');
const POLLING_NAMES = POLLING_TOOLS.map((name) => literal(`"name":"${name}"`));

/** Whether the `NAME_KEY` at `at` is followed by the name of a tool that can poll. */
export function namesPollingTool(view: DataView, at: number, end: number): boolean {
	for (const name of POLLING_NAMES) if (skip(view, at, end, name) !== NOT_FOUND) return true;
	return false;
}
