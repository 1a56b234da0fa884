/** Finds a block of lines in a file, in time linear in the file. */
import type { Lines } from "./lines.ts";

export interface Strictness {
	/** Two lines match when their keys are equal. */
	key(line: string): string;
	/** The characters of a key that a matching line may spell with other bytes, and that a byte search must avoid. */
	variableCharacters: RegExp;
}

/** A line without its outer whitespace, with accents composed and typographic punctuation read as ASCII. */
export function fold(line: string): string {
	return line
		.trim()
		.normalize("NFC")
		.replace(/[\u2010-\u2015\u2212]/g, "-")
		.replace(/[\u2018-\u201b]/g, "'")
		.replace(/[\u201c-\u201f]/g, '"')
		.replace(/[\u00a0\u2002-\u200a\u202f\u205f\u3000]/g, " ");
}

export const EXACT: Strictness = { key: (line) => line, variableCharacters: /\ufffd/ };
/** The ways to compare lines, strictest first. */
export const STRICTNESSES: Strictness[] = [
	EXACT,
	{ ...EXACT, key: (line) => line.trimEnd() },
	{ ...EXACT, key: (line) => line.trim() },
	{ key: fold, variableCharacters: /[-'" ]|[^\0-\x7f]/ },
];

export interface Match {
	start: number;
	end: number;
}

/** The longest text that every match holds byte for byte, and the line of the block that has it. */
function chooseProbe(keys: string[], variableCharacters: RegExp): { probe: Buffer; line: number } {
	let [best, line] = ["", 0];
	for (const [index, key] of keys.entries()) {
		// Indentation is common, and a native search is only fast from a rare first byte.
		for (const part of key.trimStart().split(variableCharacters))
			if (part.length > best.length) [best, line] = [part, index];
	}
	return { probe: Buffer.from(best), line };
}

/** For each count of matched lines, how many still match after dropping the first (Knuth-Morris-Pratt). */
function fallbacks(keys: string[]): number[] {
	const table = [0, 0];
	for (let index = 1, matched = 0; index < keys.length; index++) {
		while (matched > 0 && keys[index] !== keys[matched]) matched = table[matched] ?? 0;
		if (keys[index] === keys[matched]) matched++;
		table.push(matched);
	}
	return table;
}

/**
 * Yields each match from `from` on, overlapping ones too. Between candidates it skips ahead by a native byte search.
 * `reach` limits how far it looks past the first match.
 */
export function* findBlock(
	file: Lines,
	block: string[],
	from: number,
	how: Strictness,
	reach = Infinity,
): Generator<Match> {
	const keys = block.map(how.key);
	const { probe, line } = chooseProbe(keys, how.variableCharacters);
	const table = fallbacks(keys);
	let { bytes } = file;
	let hit = -1;
	for (let at = from, matched = 0; at < bytes.length; ) {
		if (matched === 0 && at > hit && probe.length > 0) {
			hit = bytes.indexOf(probe, at);
			if (hit < 0) return;
			at = file.back(file.startOf(hit), line, at);
		}
		const next = file.next(at);
		const key = how.key(file.text(at, next));
		while (matched > 0 && key !== keys[matched]) matched = table[matched] ?? 0;
		if (key === keys[matched]) matched++;
		at = next;
		if (matched < keys.length) continue;
		yield { start: file.back(at, matched), end: at };
		matched = table[matched] ?? 0;
		if (at + reach < bytes.length) bytes = bytes.subarray(0, at + reach);
	}
}
