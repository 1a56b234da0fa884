/**
 * The byte scanner for Codex CLI's session files, whose lines are `{"timestamp":…,"ordinal":…,"type":…,"payload":{…}}`.
 *
 * The first bytes of a line tell its type. Most lines, and nearly all long ones, are of a type that says nothing about
 * usage, and are skipped unread. From the two types that come with every response, a pattern picks the few fields that
 * count. Any line in another layout goes to `JSON.parse`, so the scanner is only a shortcut.
 */
import { literal, NAME_KEY, NOT_FOUND, namesPollingTool, skip } from "./byte-match.ts";
import { type Fields, lineText, NEWLINE, parseObject, recordOf, textOf } from "./reader.ts";

export interface LineVisitor {
	/** For an event or an item, `type` is the payload's. `payload` may lack what the reader does not use. */
	visitLine(type: string, payload: Fields, timestamp: string): void;
	visitDamagedLine(): void;
	/** False while a `token_count` event could only repeat what is known, so that it need not be read. */
	needsTokenCount(): boolean;
}

export const CALL_TYPES = ["function_call", "custom_tool_call", "local_shell_call", "web_search_call"];
export const TEXT_TYPES = ["reasoning", "agent_message"];

const BEFORE_TIMESTAMP = literal('{"timestamp":"');
const TIMESTAMP_BYTES = 24;
const BEFORE_ORDINAL = literal('","ordinal":');
const ITEM = literal(',"type":"response_item",');
const EVENT = literal(',"type":"event_msg",');
const USAGE_RECORD = literal(',"type":"token_usage_rec');
const WORLD_STATE = literal(',"type":"world_state",');
const BEFORE_PAYLOAD_TYPE = literal('"payload":{"type":"');
const WANTED_PAYLOADS = [...CALL_TYPES, ...TEXT_TYPES, "token_count", "task_started", "thread_settings_applied"].map(
	(type) => ({ type, text: literal(`${type}"`) }),
);
const [ZERO, NINE] = [48, 57];

const COUNTS = String.raw`\{"input_tokens":(\d+),"cached_input_tokens":(\d+),(?:"cache_write_input_tokens":(\d+),)?"output_tokens":(\d+),[^}]*\}`;
/** It begins with `ord"` because `USAGE_RECORD`, as a literal of at most 24 bytes, ends in the middle of that word. */
const RECORD_FIELDS = new RegExp(
	String.raw`^ord","payload":\{"thread_id":"([\w-]*)",[^{}]*?"response_id":"([\w-]*)","model":"([\w.-]*)","usage":${COUNTS}`,
);
const COUNT_FIELDS = new RegExp(String.raw`^,"info":\{"total_token_usage":${COUNTS},"last_token_usage":${COUNTS}`);
/** How much of a line is decoded for `RECORD_FIELDS` or `COUNT_FIELDS`. A line that needs more is parsed whole. */
const FIELD_BYTES = 520;

/** Visits the lines of `bytes`, which ends in a line feed. */
export function scanCodexLines(visitor: LineVisitor, bytes: Buffer): void {
	const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
	for (let start = 0, end = 0; start < bytes.length; start = end + 1) {
		end = bytes.indexOf(NEWLINE, start);
		if (end > start && !scanByLayout(visitor, bytes, view, start, end)) parseLine(visitor, lineText(bytes, start, end));
	}
}

function parseLine(visitor: LineVisitor, text: string): void {
	const line = parseObject(text);
	if (line) {
		const payload = recordOf(line.payload);
		const type = line.type === "event_msg" || line.type === "response_item" ? payload.type : line.type;
		visitor.visitLine(textOf(type), payload, textOf(line.timestamp));
	} else if (text.trim()) visitor.visitDamagedLine();
}

/** Returns false when the line has to be parsed. */
function scanByLayout(visitor: LineVisitor, bytes: Buffer, view: DataView, start: number, end: number): boolean {
	const timestamp = skip(view, start, end, BEFORE_TIMESTAMP);
	if (timestamp === NOT_FOUND) return false;
	const timestampEnd = timestamp + TIMESTAMP_BYTES;
	let at = skip(view, timestampEnd, end, BEFORE_ORDINAL);
	if (at === NOT_FOUND) at = timestampEnd + 1;
	while ((bytes[at] as number) >= ZERO && (bytes[at] as number) <= NINE) at++;

	const record = skip(view, at, end, USAGE_RECORD);
	if (record !== NOT_FOUND) {
		const found = RECORD_FIELDS.exec(fieldText(bytes, record, end));
		if (!found) return false;
		const payload = { thread_id: found[1], response_id: found[2], model: found[3], usage: countsAt(found, 4) };
		visitor.visitLine("token_usage_record", payload, bytes.toString("latin1", timestamp, timestampEnd));
		return true;
	}

	const wrapperEnd = Math.max(skip(view, at, end, ITEM), skip(view, at, end, EVENT));
	const payloadType = skip(view, wrapperEnd, end, BEFORE_PAYLOAD_TYPE);
	if (payloadType === NOT_FOUND) return skip(view, at, end, WORLD_STATE) !== NOT_FOUND;
	for (const { type, text } of WANTED_PAYLOADS) {
		const fields = skip(view, payloadType, end, text);
		if (fields === NOT_FOUND) continue;
		if (type === "token_count") {
			if (!visitor.needsTokenCount()) return true;
			const found = COUNT_FIELDS.exec(fieldText(bytes, fields, end));
			if (!found) return false;
			const info = { total_token_usage: countsAt(found, 1), last_token_usage: countsAt(found, 5) };
			visitor.visitLine(type, { info }, bytes.toString("latin1", timestamp, timestampEnd));
			return true;
		}
		// Of text and of most calls, the reader only needs to know that they came.
		const isPlainCall = CALL_TYPES.includes(type) && !namesPollingTool(view, bytes.indexOf(NAME_KEY, fields), end);
		if (!isPlainCall && !TEXT_TYPES.includes(type)) return false;
		visitor.visitLine(type, {}, "");
		break;
	}
	return true;
}

const fieldText = (bytes: Buffer, from: number, end: number) =>
	bytes.toString("latin1", from, Math.min(end, from + FIELD_BYTES));

/** The four numbers of a `COUNTS` pattern, whose groups begin at `first`. */
function countsAt(found: RegExpExecArray, first: number): Fields {
	return {
		input_tokens: Number(found[first]),
		cached_input_tokens: Number(found[first + 1]),
		cache_write_input_tokens: Number(found[first + 2] ?? 0),
		output_tokens: Number(found[first + 3]),
	};
}
