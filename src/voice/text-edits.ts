/** The edits that voice makes to unsent text, in Pi's editor and in the phones' draft alike. */

/**
 * Puts dictated `words` into a draft at `at`, set apart from their neighbours by spaces. After a retry they take the
 * place of the `partial` text instead, unless that was edited since.
 */
export function insertWords(draft: string, partial: string, words: string, at = draft.length): string {
	const start = partial ? draft.lastIndexOf(partial) : -1;
	if (start >= 0) return draft.slice(0, start) + words + draft.slice(start + partial.length);
	const [before, after] = [draft.slice(0, at), draft.slice(at)];
	return `${before}${/\S$/.test(before) ? " " : ""}${words}${/^[^\s.,;:!?]/.test(after) ? " " : ""}${after}`;
}

/**
 * Takes a message out of a text in which blank lines set it apart. Undefined if it is not there, or only as a part of a
 * longer sentence.
 */
export function withoutParagraph(text: string, message: string): string | undefined {
	const padded = `\n\n${text}\n\n`;
	const at = padded.indexOf(`\n\n${message}\n\n`);
	return at < 0 ? undefined : (padded.slice(0, at) + padded.slice(at + message.length + 2)).slice(2, -2);
}
