/**
 * The byte scanner for Codex CLI's session files, whose lines are `{"timestamp":…,"ordinal":…,"type":…,"payload":{…}}`.
 *
 * The first bytes of a line tell its type. Most lines, and nearly all long ones, are of a type that says nothing about
 * usage, and are skipped unread. From the types that come with every response, the few fields that count are read
 * straight from the bytes. Any line in another layout goes to `JSON.parse`, so the scanner is only a shortcut, and
 * `tests/usage/codex-scanner.test.ts` checks that it yields what `JSON.parse` does.
 */
import type { Tokens } from "../rows.ts";
import { type Literal, literal, NAME_KEY, namesPollingTool } from "./byte-match.ts";
import { LineCursor } from "./line-cursor.ts";
import { type Fields, lineText, parseObject } from "./reader.ts";

export interface UsageRecord {
	at: number;
	threadId: string;
	responseId: string;
	model: string;
	/** Undefined if they cannot be read. */
	tokens: Tokens | undefined;
}

export interface LineVisitor {
	/** A line that was parsed whole. It can be of any type, also of those that have a method here. */
	visitParsedLine(line: Fields): void;
	visitDamagedLine(): void;
	/** The model wrote text or reasoning. */
	visitText(): void;
	visitToolCall(isPoll: boolean): void;
	visitUsageRecord(record: UsageRecord): void;
	/** False while a `token_count` event could only repeat what is known, so that it need not be read. */
	needsTokenCount(): boolean;
	/** `totals` are the thread's so far, and `last` are its last response's. */
	visitTokenCount(at: number, totals: Tokens | undefined, last: Tokens | undefined): void;
}

export const CALL_TYPES = ["function_call", "custom_tool_call", "local_shell_call", "web_search_call"];
export const TEXT_TYPES = ["reasoning", "agent_message"];

/** Codex counts cached tokens as part of the prompt, and the ledger apart from the input. */
export function codexTokens(prompt: number, cacheRead: number, cacheWrite: number, output: number): Tokens {
	return { input: Math.max(0, prompt - cacheRead - cacheWrite), output, cacheRead, cacheWrite };
}

/** A text that may come next in a line, and what reads on from there. `read` returns false to have the line parsed. */
interface Layout {
	text: Literal;
	read(line: LineCursor, visitor: LineVisitor): boolean;
}

const layout = (text: string, read: Layout["read"]): Layout => ({ text: literal(text), read });
const skipLine = () => true;
const parseWhole = () => false;

const LINE_TYPES = [
	layout(',"type":"response_item","payload":{"type":"', readPayload),
	layout(',"type":"event_msg","payload":{"type":"', readPayload),
	layout(',"type":"token_usage_record","payload":{"thread_id":"', readUsageRecord),
	layout(',"type":"world_state",', skipLine),
];
const PAYLOAD_TYPES = [
	...TEXT_TYPES.map((type) => layout(`${type}"`, readText)),
	...CALL_TYPES.map((type) => layout(`${type}"`, readToolCall)),
	layout('token_count"', readTokenCount),
	layout('task_started"', parseWhole),
	layout('thread_settings_applied"', parseWhole),
];

const TIMESTAMP = literal('{"timestamp":"');
const ORDINAL = literal(',"ordinal":');
const MODEL = literal(',"model":"');
const USAGE = literal(',"usage":');
const TOTAL_USAGE = literal(',"info":{"total_token_usage":');
const LAST_USAGE = literal(',"last_token_usage":');
const INPUT = literal('{"input_tokens":');
const CACHED = literal(',"cached_input_tokens":');
const CACHE_WRITE = literal(',"cache_write_input_tokens":');
const OUTPUT = literal(',"output_tokens":');
const RESPONSE_ID = Buffer.from(',"response_id":"');
const END_OF_OBJECT = Buffer.from("}");

/** Visits the lines of `bytes`, which ends in a line feed. */
export function scanCodexLines(visitor: LineVisitor, bytes: Buffer): void {
	for (const line = new LineCursor(bytes); line.nextLine(); ) {
		if (readByLayout(line, visitor)) continue;
		const text = lineText(bytes, line.start, line.end);
		const parsed = parseObject(text);
		if (parsed) visitor.visitParsedLine(parsed);
		else if (text.trim()) visitor.visitDamagedLine();
	}
}

function readByLayout(line: LineCursor, visitor: LineVisitor): boolean {
	if (!line.take(TIMESTAMP) || !line.skipTimestamp()) return false;
	line.takeCount(ORDINAL);
	return takeOneOf(line, LINE_TYPES)?.read(line, visitor) ?? false;
}

function takeOneOf(line: LineCursor, layouts: Layout[]): Layout | undefined {
	for (const each of layouts) if (line.take(each.text)) return each;
	return undefined;
}

function readPayload(line: LineCursor, visitor: LineVisitor): boolean {
	return takeOneOf(line, PAYLOAD_TYPES)?.read(line, visitor) ?? true;
}

function readText(_line: LineCursor, visitor: LineVisitor): boolean {
	visitor.visitText();
	return true;
}

/** Only a call that may be a poll needs its arguments read. */
function readToolCall({ bytes, view, at, end }: LineCursor, visitor: LineVisitor): boolean {
	if (namesPollingTool(view, bytes.indexOf(NAME_KEY, at), end)) return false;
	visitor.visitToolCall(false);
	return true;
}

function readUsageRecord(line: LineCursor, visitor: LineVisitor): boolean {
	const threadId = line.takeString();
	const responseId = line.skipPast(RESPONSE_ID) ? line.takeString() : undefined;
	const model = line.take(MODEL) ? line.takeString() : undefined;
	const tokens = takeTokens(line, USAGE);
	if (!threadId || !responseId || !model || !tokens) return false;
	visitor.visitUsageRecord({ at: line.time(), threadId, responseId, model, tokens });
	return true;
}

function readTokenCount(line: LineCursor, visitor: LineVisitor): boolean {
	if (!visitor.needsTokenCount()) return true;
	const totals = takeTokens(line, TOTAL_USAGE);
	const last = takeTokens(line, LAST_USAGE);
	if (!totals || !last) return false;
	visitor.visitTokenCount(line.time(), totals, last);
	return true;
}

function takeTokens(line: LineCursor, key: Literal): Tokens | undefined {
	if (!line.take(key)) return undefined;
	const prompt = line.takeCount(INPUT);
	const cacheRead = line.takeCount(CACHED);
	// Older releases do not write this one.
	const cacheWrite = Math.max(0, line.takeCount(CACHE_WRITE));
	const output = line.takeCount(OUTPUT);
	const isWhole = prompt >= 0 && cacheRead >= 0 && output >= 0 && line.skipPast(END_OF_OBJECT);
	return isWhole ? codexTokens(prompt, cacheRead, cacheWrite, output) : undefined;
}
