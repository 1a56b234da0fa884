/** Files with the same content can only be told apart by their paths, of which a move usually keeps the end. */
import { sep } from "node:path";

/**
 * Pairs removed files with added ones. Those whose paths end in the most equal names pair up first. A file that has two
 * equally good partners gets none.
 */
export function pairByPathEnding<T>(removed: T[], added: T[], pathOf: (file: T) => string): [removed: T, added: T][] {
	if (removed.length === 0 || added.length === 0) return [];
	const pairs: [T, T][] = [];
	const isRemoved = new Set(removed);
	const unpaired = new Map([...removed, ...added].map((file) => [file, pathOf(file).split(sep)]));
	const longest = [...unpaired.values()].reduce((most, names) => Math.max(most, names.length), 0);
	for (let shared = longest; shared >= 0 && unpaired.size > 1; shared--) {
		const byEnding = Map.groupBy(unpaired, ([, names]) => names.slice(Math.max(0, names.length - shared)).join(sep));
		for (const alike of byEnding.values()) {
			const [first, second] = alike.map(([file]) => file) as [T, T];
			if (alike.length !== 2 || !isRemoved.has(first) || isRemoved.has(second)) continue;
			pairs.push([first, second]);
			unpaired.delete(first);
			unpaired.delete(second);
		}
	}
	return pairs;
}
