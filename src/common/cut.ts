/** Cuts text down to its two ends by UTF-8 size, never inside a character. */

/** Codex's estimate, used wherever a budget is in tokens. */
export const BYTES_PER_TOKEN = 4;

/** At most about `maxBytes`: the start and the end, with a note of how much lay between them. */
export function cutMiddle(text: string, maxBytes: number): string {
	if (Buffer.byteLength(text) <= maxBytes) return text;
	const half = Math.floor(maxBytes / 2);
	const [start, end] = [firstBytes(text, half), lastBytes(text, half)];
	return `${start}\n[${text.length - start.length - end.length} characters left out]\n${end}`;
}

/** The longest start of `text` that fits in `count` bytes. */
export function firstBytes(text: string, count: number): string {
	// One UTF-16 unit more than needed is encoded, so that a surrogate split by `slice` falls outside the bytes kept.
	const bytes = Buffer.from(text.slice(0, count + 1));
	let end = Math.min(count, bytes.length);
	while (isContinuationByte(bytes[end])) end--;
	return bytes.toString("utf8", 0, end);
}

/** The longest end of `text` that fits in `count` bytes. */
export function lastBytes(text: string, count: number): string {
	const bytes = Buffer.from(text.slice(-count - 1));
	let start = Math.max(0, bytes.length - count);
	while (isContinuationByte(bytes[start])) start++;
	return bytes.toString("utf8", start);
}

/** Whether a UTF-8 byte lies inside a character, after its first byte. */
export function isContinuationByte(byte: number | undefined): boolean {
	return byte !== undefined && (byte & 0xc0) === 0x80;
}
