/**
 * The byte scanner for Pi's session files.
 *
 * Nearly all bytes of a session are message content, which no report needs, so decoding and parsing whole lines would
 * be most of a first import's time. The scanner recognises a message by the exact layout that Pi writes:
 *
 *     {"type":"message","id":"…","parentId":"…","timestamp":"…","message":{"role":"assistant","content":[…],"api":"…",…}}
 *     └──────────────────────────── compared as bytes ──────────────────────────────────────────────────┘ ↑ └ parsed ┘
 *                                                                                                     skipped
 *
 * Of an assistant message it parses only the fields after the content, and of a message without a `usage` key only the
 * two ids. Every other line, in any other layout, goes to `JSON.parse` whole. So the scanner is only a shortcut, and
 * `tests/usage/scanner.test.ts` checks that it yields what `JSON.parse` does.
 *
 * Searching for keys as bytes is safe because a quote inside a JSON string is always escaped: `"usage":` can be a
 * nested object's key, which costs a full parse at worst, but never text.
 */

import { isTime } from "../rows.ts";
import { literal, NAME_KEY, NOT_FOUND, namesPollingTool, skip } from "./byte-match.ts";
import { type Fields, lineText, NEWLINE, parseObject } from "./reader.ts";

/** Each method returns false to stop the scan. */
export interface EntryVisitor {
	/** A line that was parsed whole. Undefined stands for one that is not a JSON object. */
	visitEntry(entry: Fields | undefined): boolean;
	/** A message without usage, or an assistant message. `reply` then has its fields, but no content. */
	visitMessage(id: EntryKey, parentId: EntryKey, reply: Fields | undefined): boolean;
}

/** An entry's id. One of Pi's usual eight bytes is held as the number with those bytes, which needs no decoding. */
export type EntryKey = number | string;
const ID_BYTES = 8;
const TIMESTAMP_BYTES = 24;

export function toEntryKey(id: string): EntryKey {
	return Buffer.byteLength(id) === ID_BYTES ? Buffer.from(id).readDoubleBE() : id;
}

export function toEntryId(key: EntryKey): string {
	if (typeof key === "string") return key;
	const bytes = Buffer.alloc(ID_BYTES);
	bytes.writeDoubleBE(key);
	return bytes.toString();
}

const BEFORE_ID = literal('{"type":"message","id":"');
const BEFORE_PARENT = literal('","parentId":"');
const NULL_PARENT = literal('","parentId":null');
const BEFORE_TIMESTAMP = literal(',"timestamp":"');
const BEFORE_ROLE = literal('","message":{"role":"');
const BEFORE_CONTENT = literal('assistant","content":[');
const AFTER_CONTENT = Buffer.from('],"api":"');
/** Without its opening quote, since a search is faster when its first byte is rare. */
const USAGE_KEY = Buffer.from('usage"');
const [SPACE, QUOTE, COMMA, COLON, LETTER_A, OPEN_BRACE, CLOSE_BRACE] = [32, 34, 44, 58, 97, 123, 125];

/** Visits each line of `bytes`, which ends in a line feed. Returns false if the visitor stopped the scan. */
export function scanLines(visitor: EntryVisitor, bytes: Buffer): boolean {
	const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
	let usageKey = findUsageKey(bytes, 0);
	for (let start = 0, end = 0; start < bytes.length; start = end + 1) {
		end = bytes.indexOf(NEWLINE, start);
		if (usageKey !== NOT_FOUND && usageKey < start) usageKey = findUsageKey(bytes, start);
		if (end > start && !scanLine(visitor, bytes, view, start, end, usageKey < end ? usageKey : NOT_FOUND)) return false;
	}
	return true;
}

function findUsageKey(bytes: Buffer, from: number): number {
	for (let at = bytes.indexOf(USAGE_KEY, from); at >= 0; at = bytes.indexOf(USAGE_KEY, at + 1)) {
		const next = bytes[at + USAGE_KEY.length] as number;
		if (next === COLON || next <= SPACE) return at;
	}
	return NOT_FOUND;
}

/** `usageKey` is where the line's first `usage` key is. */
function scanLine(
	visitor: EntryVisitor,
	bytes: Buffer,
	view: DataView,
	start: number,
	end: number,
	usageKey: number,
): boolean {
	const id = skip(view, start, end, BEFORE_ID);
	const idEnd = endOfString(bytes, id, ID_BYTES);
	const parent = skip(view, idEnd, end, BEFORE_PARENT);
	const parentEnd = endOfString(bytes, parent, ID_BYTES);
	const afterParent = parentEnd === NOT_FOUND ? skip(view, idEnd, end, NULL_PARENT) : parentEnd + 1;
	const timestamp = skip(view, afterParent, end, BEFORE_TIMESTAMP);
	const role = skip(view, endOfString(bytes, timestamp, TIMESTAMP_BYTES), end, BEFORE_ROLE);
	if (role !== NOT_FOUND) {
		const content = usageKey === NOT_FOUND ? NOT_FOUND : skip(view, role, end, BEFORE_CONTENT);
		const reply = content === NOT_FOUND ? undefined : parseAfterContent(bytes, view, content, usageKey, end);
		if (reply && !reply.responseId) reply.responseId = bytes.toString("utf8", id, idEnd);
		// Of Pi's roles, only `assistant` begins with an "a".
		if (reply || (usageKey === NOT_FOUND && bytes[role] !== LETTER_A)) {
			const parentId = parentEnd === NOT_FOUND ? "" : readKey(bytes, view, parent, parentEnd);
			return visitor.visitMessage(readKey(bytes, view, id, idEnd), parentId, reply);
		}
	}
	const text = lineText(bytes, start, end);
	return !text.trim() || visitor.visitEntry(parseEntry(text));
}

/** The closing quote of a string whose text begins at `at`. Its usual length is tried before a search. */
function endOfString(bytes: Buffer, at: number, usualBytes: number): number {
	if (at === NOT_FOUND) return NOT_FOUND;
	return bytes[at + usualBytes] === QUOTE && bytes[at + usualBytes + 1] === COMMA
		? at + usualBytes
		: bytes.indexOf(QUOTE, at);
}

function readKey(bytes: Buffer, view: DataView, from: number, to: number): EntryKey {
	return to - from === ID_BYTES ? view.getFloat64(from) : bytes.toString("utf8", from, to);
}

/** An assistant message's fields after its content. Undefined when the line has to be parsed whole. */
function parseAfterContent(
	bytes: Buffer,
	view: DataView,
	content: number,
	usageKey: number,
	end: number,
): Fields | undefined {
	const upToUsage = bytes.subarray(content, usageKey);
	const contentLength = upToUsage.lastIndexOf(AFTER_CONTENT);
	if (contentLength < 0) return undefined;
	// If the last tool call may be a poll, only the content itself can tell whether the reply did anything else.
	const lastName = upToUsage.lastIndexOf(NAME_KEY, contentLength);
	if (lastName >= 0 && namesPollingTool(view, content + lastName, end)) return undefined;
	const comma = content + contentLength + 1;
	let entryEnd = end - 1;
	while (entryEnd > comma && bytes[entryEnd] !== CLOSE_BRACE) entryEnd--;
	// With a brace in place of the comma, the fields are an object of their own, and no two strings need joining.
	bytes[comma] = OPEN_BRACE;
	const reply = parseObject(bytes.toString("utf8", comma, entryEnd));
	bytes[comma] = COMMA;
	return reply?.usage && reply.model && reply.provider && isTime(reply.timestamp) ? reply : undefined;
}

function parseEntry(text: string): Fields | undefined {
	// After a writer died in mid-line, the next writer's entry lands on the same line.
	const lastEntryStart = () => Math.max(0, text.lastIndexOf('{"type":', text.lastIndexOf('"parentId":')));
	return parseObject(text) ?? parseObject(text.slice(lastEntryStart()));
}
