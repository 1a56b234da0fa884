/** Refuses an edit that would leave a file in two encodings. New lines are always UTF-8. */
import { isUtf8 } from "node:buffer";
import { verificationFailure } from "./errors.ts";
import type { Hunk } from "./parse.ts";

const SAMPLE_BYTES = 8192;

export function checkEncoding(bytes: Buffer, hunks: Hunk[], path: string): void {
	const hasWideMark = bytes.length >= 2 && [0xfffe, 0xfeff].includes(bytes.readUInt16BE());
	if (hasWideMark || looksWide(bytes)) {
		const cause = hasWideMark ? "it is" : "its NUL bytes suggest that it is";
		throw verificationFailure(
			`Failed to read file to update ${path}: ${cause} UTF-16 or UTF-32. Edit it with a script instead.`,
		);
	}
	const addsNonAscii = hunks.some(({ lines }) =>
		lines.some(({ sign, text }) => sign === "+" && /[^\0-\x7f]/.test(text)),
	);
	if (addsNonAscii && !isUtf8(bytes)) {
		throw verificationFailure(
			`${path} is not UTF-8, so adding non-ASCII text would leave it in two encodings. Edit it with a script that knows its encoding.`,
		);
	}
}

/**
 * In UTF-16 and UTF-32, every ASCII character has a NUL beside it, and text in any script has spaces or line feeds.
 * A few stray NULs in other text do not count.
 */
function looksWide(bytes: Buffer): boolean {
	const sample = bytes.toString("latin1", 0, SAMPLE_BYTES);
	if (!sample.includes("\0")) return false;
	const count = (pattern: RegExp) => sample.match(pattern)?.length ?? 0;
	return count(/\0/g) * 3 > sample.length || count(/\0[\n ]|[\n ]\0/g) * 2 > count(/[\n ]/g);
}
