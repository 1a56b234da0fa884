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
