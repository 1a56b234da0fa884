/** Finds the patches in a command's text, whatever the quoting around them, and also those that are malformed. */
import type { Span } from "./quoting.ts";

/** A begin marker or a file header, which opens a patch if patch lines follow. A closing `\` continues a command. */
const OPENING = /\*\*\* (?:Begin Patch[ \t\r]*|(?:Add|Delete|Update) File:[^\n]*(?<!\\))(?=\n)/g;
const MARKER_OR_CHANGE = /^(?:\s*(?:\*\*\* |@@|\+)|-)/;
const BLANK_OR_INDENTED = /^(?:\s|$)/;
/** Behind a sign, the marker is a line of the patched file. */
const NEXT_BEGIN_MARKER = /^(?![ +-]).*\*\*\* Begin Patch/;
const END_MARKER = /^(\s*)\*\*\* End Patch/;
/** The opening of a patch whose line breaks are written as `\n`. */
const ESCAPED_OPENING =
	/\*\*\* (?=(?:Begin Patch|(?:Add|Delete|Update) File:[^\n\\*]*)(?:\\+r)?\\+n(?:\*\*\* |@@|[+-]))/g;

interface Line extends Span {
	text: string;
}

export function patchSpans(command: string): Span[] {
	const spans: Span[] = [];
	for (const { index: start, 0: opening } of command.matchAll(OPENING)) {
		if (start < (spans.at(-1)?.end ?? 0)) continue;
		const bodyStart = start + opening.length + 1;
		const first = linesFrom(command, bodyStart).find(
			({ text }) => MARKER_OR_CHANGE.test(text) || !BLANK_OR_INDENTED.test(text),
		);
		if (first && MARKER_OR_CHANGE.test(first.text)) spans.push({ start, end: patchEnd(command, first) });
	}
	return spans;
}

/** Each `*** ` that opens a patch or a file on one line, as for `printf`. Unless quoted, its space ends a word. */
export function escapedOpenings(command: string): Span[] {
	return [...command.matchAll(ESCAPED_OPENING)].map(({ index: start, 0: text }) => ({
		start,
		end: start + text.length,
	}));
}

/** Behind the end marker. A patch without one reaches as far as any line may belong to it. */
function patchEnd(command: string, first: Line): number {
	const margin = first.text.search(/\S/);
	let end = first.start + margin + 1;
	let followsPatchLine = true;
	for (const { text, start, end: lineEnd } of linesFrom(command, first.start)) {
		const marker = END_MARKER.exec(text);
		// A marker that is indented further is a line of context.
		if (marker && (marker[1]?.length ?? 0) <= margin) return start + marker[0].length;
		if (NEXT_BEGIN_MARKER.test(text)) break;
		const isHunkLine: boolean = /^(?:\+|@@)/.test(text) || (followsPatchLine && /^[ -]/.test(text));
		if (isHunkLine) end = lineEnd;
		followsPatchLine = isHunkLine || (followsPatchLine && /^(?:\*\*\* |\r?$)/.test(text));
	}
	return end;
}

/** The lines within the span that may belong to its patch. Only an update has lines of context. */
export function patchLines(command: string, { start, end }: Span): Span[] {
	const hasContext = command.slice(start, end).includes("*** Update File:");
	return [...linesFrom(command.slice(0, end), start)].filter(
		({ text }) => MARKER_OR_CHANGE.test(text) || (hasContext && text.startsWith(" ")),
	);
}

function* linesFrom(source: string, from: number): Generator<Line> {
	for (let start = from; start < source.length; ) {
		const lineFeed = source.indexOf("\n", start);
		const end = lineFeed < 0 ? source.length : lineFeed;
		yield { start, end, text: source.slice(start, end) };
		start = end + 1;
	}
}
