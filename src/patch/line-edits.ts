/** Finds the edits that turn one list of lines into another, however many there are. */
import { diffArrays } from "diff";

/** Lines `start` to `end` of the old version give way to `lines`. */
export interface LineEdit {
	start: number;
	end: number;
	lines: string[];
}

/** An exact diff takes time in the square of the differing lines. Past this many, the text is split up first. */
const MAX_EXACT_EDITS = 1_000;
const MAX_SPLIT_DEPTH = 3;

export function editsBetween(old: string[], next: string[], depth = 0): LineEdit[] {
	const limit = Math.min(old.length, next.length);
	let [head, tail] = [0, 0];
	while (head < limit && old[head] === next[head]) head++;
	while (tail < limit - head && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
	const [from, to] = [old.slice(head, old.length - tail), next.slice(head, next.length - tail)];
	if (from.length + to.length === 0) return [];
	const finer = from.length > 0 && to.length > 0 && (exactEdits(from, to) ?? editsBetweenAnchors(from, to, depth));
	return (finer || [{ start: 0, end: from.length, lines: to }]).map((edit) => shiftedBy(edit, head));
}

function shiftedBy({ start, end, lines }: LineEdit, count: number): LineEdit {
	return { start: start + count, end: end + count, lines };
}

function exactEdits(old: string[], next: string[]): LineEdit[] | undefined {
	const parts = diffArrays(old, next, { maxEditLength: MAX_EXACT_EDITS });
	if (!parts) return undefined;
	const edits: LineEdit[] = [];
	let at = 0;
	for (const { added, removed, value } of parts) {
		const start = at;
		if (!added) at += value.length;
		if (!added && !removed) continue;
		const joined = edits.at(-1)?.end === start ? edits.pop() : undefined;
		edits.push({ start: joined?.start ?? start, end: at, lines: (joined?.lines ?? []).concat(added ? value : []) });
	}
	return edits;
}

/** Lines that both versions keep, as their index in each. */
type Anchor = [inOld: number, inNext: number];

/** Compares the stretches between lines that both versions share, as a patience diff does. */
function editsBetweenAnchors(old: string[], next: string[], depth: number): LineEdit[] | undefined {
	const anchors = depth < MAX_SPLIT_DEPTH ? longestAscending(pairSharedLines(old, next)) : [];
	if (anchors.length === 0) return undefined;
	anchors.push([old.length, next.length]);
	return anchors.flatMap(([oldEnd, nextEnd], index) => {
		const [oldStart, nextStart] = (anchors[index - 1] ?? [-1, -1]).map((at) => at + 1) as Anchor;
		const edits = editsBetween(old.slice(oldStart, oldEnd), next.slice(nextStart, nextEnd), depth + 1);
		return edits.map((edit) => shiftedBy(edit, oldStart));
	});
}

/** Pairs, in order, the occurrences of each line that both versions have equally often. Sorted by the old index. */
function pairSharedLines(old: string[], next: string[]): Anchor[] {
	const indexesIn = (lines: string[]) => Map.groupBy(lines.keys(), (at) => lines[at]);
	const inNext = indexesIn(next);
	return [...indexesIn(old)]
		.flatMap(([line, indexes]) => {
			const partners = inNext.get(line);
			return partners?.length === indexes.length ? partners.map((at, nth) => [indexes[nth], at] as Anchor) : [];
		})
		.sort((a, b) => a[0] - b[0]);
}

/** The longest subsequence whose indexes in the next version ascend too. */
function longestAscending(pairs: Anchor[]): Anchor[] {
	type Chain = { last: Anchor; rest: Chain | undefined };
	/** For each length, the chain of that length which ends earliest. */
	const chains: Chain[] = [];
	for (const pair of pairs) {
		let [low, high] = [0, chains.length];
		while (low < high) {
			const middle = (low + high) >> 1;
			if ((chains[middle] as Chain).last[1] < pair[1]) low = middle + 1;
			else high = middle;
		}
		chains[low] = { last: pair, rest: chains[low - 1] };
	}
	const longest: Anchor[] = [];
	for (let chain = chains.at(-1); chain; chain = chain.rest) longest.push(chain.last);
	return longest.reverse();
}
