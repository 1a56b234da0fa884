/** Shows the part of a file that a failed hunk most likely meant, so that the next try can quote it exactly. */
import type { Lines } from "./lines.ts";
import { fold } from "./search.ts";

const WORD = /[\p{L}\p{N}_]{2,}/gu;
export const MAX_SHOWN = 40;
const MAX_WORDS = 64;
/** A word that occurs more often than this says little about the place. */
const MAX_HITS = 200;
const MAX_WIDTH = 400;

/** The start of the lines that share the most, and the rarest, words with the block. */
function likeliestStart(file: Lines, block: string[]): number | undefined {
	const words = new Map<string, number>();
	for (const [index, line] of block.slice(0, MAX_SHOWN).entries()) {
		for (const word of [line.trim(), ...(line.match(WORD) ?? [])]) if (word && !words.has(word)) words.set(word, index);
	}
	const votes = new Map<number, number>();
	for (const [word, index] of [...words].sort(([a], [b]) => b.length - a.length).slice(0, MAX_WORDS)) {
		const starts: number[] = [];
		for (let at = file.bytes.indexOf(word); at >= 0 && starts.length < MAX_HITS; ) {
			starts.push(file.back(file.startOf(at), index));
			at = file.bytes.indexOf(word, file.next(at));
		}
		for (const start of new Set(starts)) votes.set(start, (votes.get(start) ?? 0) + word.length / starts.length);
	}
	return [...votes].sort(([, a], [, b]) => b - a)[0]?.[0];
}

/** A heading, then the numbered lines around `start`, which defaults to the place that most resembles the block. */
export function nearestLines(file: Lines, block: string[], start = likeliestStart(file, block)): string {
	if (file.first === file.end) return "The file is empty.";
	const quoted = new Set(block.map(fold));
	const rows = [start === undefined ? "Nothing in the file is similar. It begins:" : "Nearest lines in the file:"];
	let at = file.back(start ?? file.first, 2);
	const count = Math.min(block.length, MAX_SHOWN) + 4;
	for (let number = file.numberAt(at); at < file.end && rows.length <= count; at = file.next(at)) {
		const text = file.text(at);
		rows.push(`${number++}: ${text.length > MAX_WIDTH ? `${text.slice(0, MAX_WIDTH).toWellFormed()}…` : text}`);
		quoted.delete(fold(text));
	}
	const absent = block.slice(0, MAX_SHOWN).find((line) => quoted.has(fold(line)));
	if (start !== undefined && absent !== undefined && block.length > 1)
		rows.push(`First line not among them: ${absent}`);
	return rows.join("\n");
}
