/** Compares a file's bytes with fixed text, without decoding them or allocating anything. Both scanners build on it. */
import { POLLING_TOOLS } from "../polling.ts";

/** Stands in place of a position. `skip` passes it on, so a chain of calls needs only one check at its end. */
export const NOT_FOUND = -1;

export type Literal = ReturnType<typeof literal>;

/** Text of at least eight bytes, as the eight-byte numbers that cover it. The last may overlap the one before. */
export function literal(text: string) {
	const bytes = Buffer.from(text);
	const lastOffset = bytes.length - 8;
	const offsets = Array.from({ length: Math.ceil(bytes.length / 8) }, (_, index) => Math.min(index * 8, lastOffset));
	return { words: Float64Array.from(offsets, (at) => bytes.readDoubleLE(at)), lastOffset };
}

/** The position after `text`, if that stands at `at` and ends before `end`. */
export function skip(view: DataView, at: number, end: number, { words, lastOffset }: Literal): number {
	if (at < 0 || at + lastOffset + 8 > end) return NOT_FOUND;
	for (let index = 0; index < words.length; index++) {
		if (view.getFloat64(at + Math.min(index * 8, lastOffset), true) !== words[index]) return NOT_FOUND;
	}
	return at + lastOffset + 8;
}

export const NAME_KEY = Buffer.from('"name":"');
const POLLING_NAMES = POLLING_TOOLS.map((name) => literal(`"name":"${name}"`));

/** Whether the `NAME_KEY` at `at` is followed by the name of a tool that can poll. */
export function namesPollingTool(view: DataView, at: number, end: number): boolean {
	for (const name of POLLING_NAMES) if (skip(view, at, end, name) !== NOT_FOUND) return true;
	return false;
}
