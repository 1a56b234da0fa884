import type { AgentToolResult } from "@earendil-works/pi-coding-agent";

/** Text that cannot control a terminal: escapes and control characters go, line feeds and tabs stay. */
export function inert(text: string): string {
	// Importing it would slow down the commands that never come here.
	const { stripVTControlCharacters } = process.getBuiltinModule("node:util");
	return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

/** `1 file`, `2 files`. */
export function plural(count: number, noun: string, many = `${noun}s`): string {
	return `${count.toLocaleString("en-US")} ${count === 1 ? noun : many}`;
}

/** Inert text on one line. Padding with spaces stays, so that columns still line up. */
export function oneLine(text: string): string {
	return inert(text)
		.trimEnd()
		.replace(/[\n\t]\s*/g, (_break, at) => (at === 0 ? "" : " "));
}

/** A tool result's text. Pi's `contentText` is no choice for the public subpaths, which must not load Pi. */
export function resultText({ content }: Pick<AgentToolResult<unknown>, "content">): string {
	return content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

/** The first `max` items, and then "and 3 more" for the rest, or "and 3 more files" with the `noun` "file". */
export function firstFew(items: string[], max: number, noun?: string): string[] {
	const rest = items.length - max;
	if (rest <= 0) return items;
	return [...items.slice(0, max), `and ${noun ? plural(rest, `more ${noun}`) : `${rest} more`}`];
}

/** `a, b and 3 more`, on one line. See `firstFew`. */
export function listFew(items: string[], max: number, noun?: string): string {
	const shown = firstFew(items, max, noun);
	return [shown.slice(0, max).join(", "), ...shown.slice(max)].join(" ");
}
