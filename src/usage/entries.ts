/** Reads one line of a session file. A message as Pi lays it out is read without its content, which is nearly all of it. */
import { isRecord } from "../common/values.ts";
import { ID_BYTES, type Key } from "./lineages.ts";
import { isTime } from "./rows.ts";

/** An entry as it was found: any field may be missing or of another type. */
export interface Entry {
	type?: unknown;
	id?: unknown;
	parentId?: unknown;
	[field: string]: unknown;
}

/** Each method returns false to end the reading. */
export interface Visitor {
	/** Undefined stands for a line that is no entry. */
	visit(entry: Entry | undefined): boolean;
	/** A message with no usage, or an assistant's, whose `reply` is its fields after the content. */
	visitMessage(id: Key, parentId: Key, reply: Entry | undefined): boolean;
}

/** Text of 8 to 24 bytes as the three numbers that cover it. Comparing those makes no garbage. */
function literal(text: string) {
	const bytes = Buffer.from(text);
	const rest = bytes.length - 8;
	const [first, middle, last] = [0, rest >> 1, rest].map((at) => bytes.readDoubleBE(at));
	return { first, middle, last, rest };
}

const UP_TO_ID = literal('{"type":"message","id":"');
const UP_TO_PARENT = literal('","parentId":"');
const NO_PARENT = literal('","parentId":null');
const UP_TO_TIME = literal(',"timestamp":"');
const UP_TO_ROLE = literal('","message":{"role":"');
const UP_TO_CONTENT = literal('assistant","content":[');
/** In an assistant message, the first field after the content. */
const AFTER_CONTENT = Buffer.from('],"api":"');
const TIME_BYTES = 24;
const [QUOTE, COMMA, LETTER_A, OPEN, CLOSE] = [34, 44, 97, 123, 125];
const MISMATCH = -1;
const decoder = new TextDecoder();

/** Where the text ends, if it stands at `at`. */
function past(view: DataView, at: number, end: number, text: ReturnType<typeof literal>): number {
	const { rest } = text;
	return at >= 0 &&
		at + rest + 8 <= end &&
		view.getFloat64(at) === text.first &&
		view.getFloat64(at + (rest >> 1)) === text.middle &&
		view.getFloat64(at + rest) === text.last
		? at + rest + 8
		: MISMATCH;
}

/** Where a string that begins at `at` ends. */
function endOfString(bytes: Buffer, at: number, usualBytes: number): number {
	if (at < 0) return MISMATCH;
	return bytes[at + usualBytes] === QUOTE && bytes[at + usualBytes + 1] === COMMA
		? at + usualBytes
		: bytes.indexOf(QUOTE, at);
}

function keyIn(bytes: Buffer, view: DataView, from: number, to: number): Key {
	return to - from === ID_BYTES ? view.getFloat64(from) : bytes.toString("utf8", from, to);
}

/** `view` is over the same bytes, and `usageAt` is where the line first has a `usage` key, or -1. */
export function visitLine(
	visitor: Visitor,
	bytes: Buffer,
	view: DataView,
	start: number,
	end: number,
	usageAt: number,
): boolean {
	const id = past(view, start, end, UP_TO_ID);
	const idEnd = endOfString(bytes, id, ID_BYTES);
	const parent = past(view, idEnd, end, UP_TO_PARENT);
	const parentEnd = endOfString(bytes, parent, ID_BYTES);
	const time = past(view, parentEnd < 0 ? past(view, idEnd, end, NO_PARENT) : parentEnd + 1, end, UP_TO_TIME);
	const role = past(view, endOfString(bytes, time, TIME_BYTES), end, UP_TO_ROLE);
	if (role >= 0) {
		const content = usageAt < 0 ? MISMATCH : past(view, role, end, UP_TO_CONTENT);
		const reply = content < 0 ? undefined : parseReply(bytes, content, usageAt, end);
		if (reply && !reply.responseId) reply.responseId = bytes.toString("utf8", id, idEnd);
		if (reply || (usageAt < 0 && bytes[role] !== LETTER_A)) {
			const parentId = parentEnd < 0 ? "" : keyIn(bytes, view, parent, parentEnd);
			return visitor.visitMessage(keyIn(bytes, view, id, idEnd), parentId, reply);
		}
	}
	const text = decoder.decode(bytes.subarray(start, end));
	return !text.trim() || visitor.visit(parseEntry(text));
}

/** An assistant message's fields after its content. Anything that is laid out otherwise fails to parse. */
function parseReply(bytes: Buffer, content: number, usageAt: number, end: number): Entry | undefined {
	const comma = content + bytes.subarray(content, usageAt).lastIndexOf(AFTER_CONTENT) + 1;
	if (comma === content) return undefined;
	let last = end - 1;
	while (last > comma && bytes[last] !== CLOSE) last--;
	// For a moment they are an object of their own, which spares joining two strings.
	bytes[comma] = OPEN;
	const reply = parse(bytes.toString("utf8", comma, last));
	bytes[comma] = COMMA;
	return reply?.usage && reply.model && reply.provider && isTime(reply.timestamp) ? reply : undefined;
}

export function parseEntry(text: string): Entry | undefined {
	// After a writer died in mid-line, another's next entry lands on the same line.
	return parse(text) ?? parse(text.slice(Math.max(0, text.lastIndexOf('{"type":', text.lastIndexOf('"parentId":')))));
}

function parse(text: string): Entry | undefined {
	try {
		const value: unknown = JSON.parse(text);
		return isRecord(value) ? value : undefined;
	} catch {
		return undefined;
	}
}
