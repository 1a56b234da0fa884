/** Decides where each hunk of one file goes. It never guesses silently: a doubt is a refusal or a note. */

import { fitUnderAnchor } from "./anchor-indent.ts";
import { verificationFailure } from "./errors.ts";
import { fitIndentation } from "./indent.ts";
import type { Lines } from "./lines.ts";
import { MAX_SHOWN, nearestLines } from "./nearest.ts";
import { type Neighbours, showsDepth } from "./neighbours.ts";
import type { Hunk, HunkLine } from "./parse.ts";
import { EXACT, findBlock, type Match, STRICTNESSES } from "./search.ts";

/** A hunk's lines and the bytes that their old side covers. */
export interface Placement extends Match {
	lines: HunkLine[];
}

/** Where a search begins. */
interface Origin {
	from: number;
	/** The matches of the last anchor, the one in use first. */
	anchor?: Found;
	/** When true, the first match from here wins. When false, a second match makes the hunk ambiguous. */
	ordered: boolean;
}

interface Found {
	matches: [Match, ...Match[]];
	exact: boolean;
}

const MAX_NAMED = 10;
/** Bytes that all hunks of a file may scan just to name further matches. */
const NOTE_BUDGET = 256 * 2 ** 20;

const oldSide = (lines: HunkLine[]) => lines.filter((line) => line.sign !== "+").map((line) => line.text);
const isChange = (line: HunkLine) => line.sign !== " ";

export class Locator {
	readonly notes: string[] = [];
	readonly #file: Lines;
	readonly #path: string;
	readonly #hunks: Hunk[];
	readonly #isFree: (match: Match) => boolean;
	/** How many bytes past its match each hunk may search for further matches to name. */
	readonly #reach: number;
	/** The end of the furthest hunk so far. */
	#cursor: number;

	/** `isFree` tells whether a match is clear of everything that earlier hunks change. */
	constructor(file: Lines, path: string, hunks: Hunk[], isFree: (match: Match) => boolean) {
		this.#file = file;
		this.#path = path;
		this.#hunks = hunks;
		this.#isFree = isFree;
		this.#reach = NOTE_BUDGET / hunks.length;
		this.#cursor = file.first;
	}

	/** Finds the place of one hunk, or throws. Hunks must be placed in the order of the patch. */
	place(hunk: Hunk, index: number): Placement {
		const placement = hunk.lines.every((line) => line.sign === "+")
			? this.#placeInsertion(hunk, index)
			: this.#placeBlock(hunk, index);
		if (placement.start < this.#file.end) this.#cursor = Math.max(this.#cursor, placement.end);
		return placement;
	}

	/** Where to search, in turn: past the previous hunk, as the language defines, then from the top of the file. */
	*#origins({ anchors, numbered }: Hunk, index: number): Generator<Origin> {
		const { first } = this.#file;
		const cursor = this.#cursor;
		const ordered = !numbered && (anchors.length > 0 || this.#hunks.length > 1);
		const ahead = this.#followAnchors(anchors, cursor, this.#reach);
		if (typeof ahead !== "string") yield { ...ahead, ordered };
		else if (anchors.join("\n") === this.#hunks[index - 1]?.anchors.join("\n")) yield { from: cursor, ordered };

		const again = cursor === first ? ahead : this.#followAnchors(anchors, first, Infinity);
		if (typeof again !== "string") {
			if (cursor > first) yield { ...again, ordered: again.anchor?.matches.length === 1 };
		} else if (typeof ahead === "string") {
			throw verificationFailure(
				`Failed to find context '${again}' in ${this.#path}\n${nearestLines(this.#file, [again])}`,
			);
		}
	}

	/**
	 * Finds each anchor below the one before it. Returns the place behind the last, or the text of one that is missing.
	 */
	#followAnchors(anchors: string[], start: number, reach: number): Omit<Origin, "ordered"> | string {
		let origin: Omit<Origin, "ordered"> = { from: start };
		for (const text of anchors) {
			let anchor: Found | undefined;
			for (const how of STRICTNESSES) anchor ??= this.#find([text], origin.from, how, reach);
			if (!anchor) return text;
			origin = { from: anchor.matches[0].end, anchor };
		}
		return origin;
	}

	/**
	 * `reach` limits the search past the first match. Limit it only where that match wins and others are merely named.
	 */
	#find(
		block: string[],
		from: number,
		how = EXACT,
		reach = Infinity,
		accept = (_match: Match) => true,
	): Found | undefined {
		const matches: Match[] = [];
		for (const match of findBlock(this.#file, block, from, how, how === EXACT ? reach : Infinity)) {
			if (accept(match) && matches.push(match) > MAX_NAMED) break;
		}
		const [first, ...others] = matches;
		return first && { matches: [first, ...others], exact: how === EXACT };
	}

	#placeInsertion(hunk: Hunk, index: number): Placement {
		const { first, end } = this.#file;
		if (hunk.numbered && hunk.anchors.length === 0 && end > first) {
			throw verificationFailure(
				`Hunk ${index + 1} for ${this.#path} has only line numbers to place it. Add lines of context.`,
			);
		}
		for (const { anchor, ordered } of this.#origins(hunk, index)) {
			if (hunk.atEnd || hunk.anchors.length === 0) break;
			if (!anchor) continue;
			const match = this.#choose(anchor, ordered, index);
			const lines = anchor.exact ? hunk.lines : this.#fitUnderLooseAnchor(hunk, match, index);
			return { start: match.end, end: match.end, lines };
		}
		return { start: end, end, lines: hunk.lines };
	}

	#fitUnderLooseAnchor({ anchors, lines }: Hunk, match: Match, index: number): HunkLine[] {
		const file = this.#file;
		const { below } = this.#neighboursOf(match);
		const anchor = file.text(match.start);
		const fit = fitUnderAnchor(lines, { written: anchors.at(-1) ?? "", anchor, below });
		if (fit.verdict === "kept") return lines;

		const matched = `Hunk ${index + 1} for ${this.#path} matched loosely at ${this.#lineNumbersOf([match])}: its anchor's indentation is not the file's`;
		if (fit.verdict === "ambiguous") {
			throw verificationFailure(
				`${matched}, and that of the new lines is ambiguous. Add lines of context.\n${nearestLines(file, [anchor], match.start)}`,
			);
		}
		this.notes.push(`${matched}, so the new lines were shifted to match.`);
		return fit.lines;
	}

	#placeBlock(hunk: Hunk, index: number): Placement {
		const placement = this.#findPlacement(hunk, hunk.lines, index);
		if (placement) return placement;
		// Models quote the file's final newline, or pad a hunk, as empty lines of context.
		const bare = hunk.lines.slice(0, hunk.lines.findLastIndex((line) => isChange(line) || line.text !== "") + 1);
		const retried =
			bare.length < hunk.lines.length && oldSide(bare).length > 0 && this.#findPlacement(hunk, bare, index);
		if (retried) return retried;

		const block = oldSide(hunk.lines);
		const elsewhere = this.#find(block, this.#file.first);
		const rule = hunk.atEnd ? "at the end of the file" : "below the hunk's anchor and clear of other hunks";
		const hint = elsewhere
			? `They are at ${this.#lineNumbersOf(elsewhere.matches)}, but must be ${rule}.`
			: nearestLines(this.#file, block);
		const quoted = block.slice(0, MAX_SHOWN).join("\n") + (block.length > MAX_SHOWN ? "\n…" : "");
		throw verificationFailure(`Failed to find expected lines in ${this.#path}:\n${quoted}\n\n${hint}`);
	}

	#findPlacement(hunk: Hunk, lines: HunkLine[], index: number): Placement | undefined {
		const file = this.#file;
		const block = oldSide(lines);
		const last = hunk.atEnd ? file.back(file.end, block.length) : 0;
		for (const how of STRICTNESSES) {
			for (const { from, anchor, ordered } of this.#origins(hunk, index)) {
				const reach = ordered ? this.#reach : Infinity;
				const isOpen = (match: Match) => match.start >= this.#cursor || this.#isFree(match);
				const search = (start: number) => this.#find(block, Math.max(start, last), how, reach, isOpen);
				// A hunk may repeat its anchor as its first line.
				const found = search(from) ?? (anchor && search(anchor.matches[0].start));
				if (!found) continue;
				if (!lines.some(isChange)) return { ...found.matches[0], lines };
				const match = this.#choose(found, ordered, index);
				return { ...match, lines: found.exact ? lines : this.#fitLooseMatch(lines, match, index) };
			}
		}
		return undefined;
	}

	/** The hunk with the file's own text on its old side, and its new lines at the file's indentation. */
	#fitLooseMatch(quoted: HunkLine[], match: Match, index: number): HunkLine[] {
		const file = this.#file;
		let next = match.start;
		const found = quoted.map((line) => {
			if (line.sign === "+") return line;
			const text = file.text(next);
			next = file.next(next);
			return { sign: line.sign, text };
		});
		const matched = `Hunk ${index + 1} for ${this.#path} matched loosely at ${this.#lineNumbersOf([match])}`;
		const fitted = fitIndentation(quoted, found, this.#neighboursOf(match));
		if (!fitted) {
			throw verificationFailure(
				`${matched}, but its indentation is not the file's and no consistent shift is sure to mend it.\n${nearestLines(file, oldSide(found), match.start)}`,
			);
		}
		const shifted = fitted.some((line, at) => line.text !== found[at]?.text);
		const how = shifted
			? "its indentation is not the file's, so the new lines were shifted to match"
			: "the file differs from it in whitespace, punctuation or the encoding of accents";
		this.notes.push(`${matched}: ${how}.`);
		return fitted;
	}

	#neighboursOf({ start, end }: Match): Neighbours {
		const file = this.#file;
		let [above, below] = ["", ""];
		for (let at = start; at > file.first && above === ""; ) {
			at = file.back(at, 1);
			if (showsDepth(file.text(at))) above = file.text(at);
		}
		for (let at = end; at < file.end && below === ""; at = file.next(at))
			if (showsDepth(file.text(at))) below = file.text(at);
		return { above, below };
	}

	#choose({ matches, exact }: Found, ordered: boolean, index: number): Match {
		const [first, ...others] = matches;
		if (others.length === 0) return first;
		const hunk = `Hunk ${index + 1} for ${this.#path}`;
		if (!exact || !ordered) {
			const how = exact ? "" : " (ignoring whitespace or punctuation)";
			throw verificationFailure(
				`${hunk} is ambiguous: it matches${how} at ${this.#lineNumbersOf(matches)}. Add lines of context, or an '@@ <line above it>' anchor.`,
			);
		}
		this.notes.push(
			`${hunk} was applied at ${this.#lineNumbersOf([first])}. It also matched at ${this.#lineNumbersOf(others)}.`,
		);
		return first;
	}

	#lineNumbersOf(matches: Match[]): string {
		const numbers = matches.slice(0, MAX_NAMED - 1).map(({ start }) => this.#file.numberAt(start));
		return `line${matches.length > 1 ? "s" : ""} ${numbers.join(", ")}${matches.length > numbers.length ? " and more" : ""}`;
	}
}
