/** Where dictated words go in a draft, in Pi's editor and on phones alike. */

/** Puts `words` at `at`, set apart from their neighbours by spaces. */
export function insertWords(draft: string, words: string, at = draft.length): string {
	if (!words) return draft;
	const [before, after] = [draft.slice(0, at), draft.slice(at)];
	return `${before}${/\S$/.test(before) ? " " : ""}${words}${/^[^\s.,;:!?]/.test(after) ? " " : ""}${after}`;
}

/** A retry's text takes the place of the `partial` one, unless that was edited since. */
export function completeWords(draft: string, partial: string, words: string, at?: number): string {
	const start = partial ? draft.lastIndexOf(partial) : -1;
	if (start < 0) return insertWords(draft, words, at);
	return draft.slice(0, start) + words + draft.slice(start + partial.length);
}
