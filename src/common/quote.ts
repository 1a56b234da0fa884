/** Puts text into a POSIX command line so that it stays one word of text. */

export function singleQuoted(word: string): string {
	return `'${word.replaceAll("'", "'\\''")}'`;
}

/** For a command that a person or a guard reads: a word that is safe as it is gets no quotes. */
export function quotedIfNeeded(word: string): string {
	return /^[\w./:=@%+,-]+$/.test(word) ? word : singleQuoted(word);
}
