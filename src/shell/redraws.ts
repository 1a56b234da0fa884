/**
 * Tells a line that a program redraws from a line whose control characters are content, such as the rows of a file that
 * ends its lines with CR alone. Acting on those would lose text, so in doubt they count as content.
 */
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are this file's subject

/** Escapes that move the cursor, erase, or set a mode. */
const DRAWING_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[78Mc=>]|[(#][0B])/;
const SPINNER = /[⠀-⣿◐-◓█-▏]|^\s*[-\\|/](?:\s|$)/;
/** A percentage, a count, a bar, a rate, a clock or an ellipsis. */
const MEASURE = /\d ?%|\d(?:\/| of )\d|[=#]{2,}|\d ?[kmg]i?b\b|\/s\b|\d:\d\d|\.{3}|…/i;
/** A table's row: its first field ends at a delimiter. */
const DELIMITED = /^[^ ]*[,;\t]/;
/** Enough frames to judge a line by. */
const SAMPLE = 50;

/** `line` has no line feed, and no colours. Its frames are the pieces between its carriage returns and backspaces. */
export function isRedrawn(line: string, onTerminal: boolean): boolean {
	if (DRAWING_ESCAPE.test(line)) return true;
	// Line editors step back all the time.
	if (onTerminal && line.includes("\b")) return true;
	const frames = line.split(/[\r\b]+/, SAMPLE).filter(Boolean);
	if (frames.length <= 1) return onTerminal || (line.startsWith("\r") && looksLikeProgress(line));
	const earlier = frames.slice(0, -1);
	// A frame of blanks wipes out the one before it.
	if (earlier.some((frame) => /^ +$/.test(frame))) return true;
	// A line editor prints its line again as that grows, and starts with `<` once it scrolls sideways.
	if (onTerminal && frames.slice(1).every((frame, at) => frame.startsWith("<") || frame.startsWith(earlier[at] ?? "")))
		return true;

	if (frames.every((frame) => DELIMITED.test(frame))) return false;
	if (holdsForMost(earlier, (frame) => SPINNER.test(frame))) return true;
	// The frames of a progress line differ in their numbers and keep their words.
	const keepWords =
		earlier.length === 1 || holdsForMost(earlier.slice(1), (frame, at) => firstWord(frame) === firstWord(earlier[at]));
	if (!keepWords) return false;
	return (
		holdsForMost(earlier, looksLikeProgress) || (line.startsWith("\r") && firstWord(frames[0]) === firstWord(frames[1]))
	);
}

function looksLikeProgress(frame: string): boolean {
	return MEASURE.test(frame) || SPINNER.test(frame) || /^\W*[a-z]+ing /i.test(frame);
}

function firstWord(frame = ""): string | undefined {
	return /\p{L}{3,}/u.exec(frame)?.[0];
}

function holdsForMost(frames: string[], holds: (frame: string, at: number) => boolean): boolean {
	return frames.filter(holds).length * 2 > frames.length;
}
