import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { KNOWN_PRICES } from "../../src/usage/import/codex-prices.ts";
import { CodexSessionReader } from "../../src/usage/import/codex-session.ts";

const THREAD = "01a2d690-2432-7111-972d-7ec5d3d41327";
/** Objects that keep the order in which their fields are written here, since the scanner depends on it. */
const record = (fields) =>
	fc
		.tuple(...Object.values(fields))
		.map((values) => Object.fromEntries(Object.keys(fields).map((key, at) => [key, values[at]])));
const mostly = (usual, ...odd) =>
	fc.oneof({ arbitrary: usual, weight: 12 }, { arbitrary: fc.constantFrom(...odd), weight: 1 });

const count = mostly(fc.nat(400_000), undefined, null, "12", -1, 1.5, 1e13, 1e21, 9_999_999_999_999);
const counts = mostly(
	record({
		input_tokens: count,
		cached_input_tokens: count,
		cache_write_input_tokens: fc.option(count, { nil: undefined, freq: 2 }),
		output_tokens: count,
		total_tokens: count,
	}),
	null,
	undefined,
	{},
);
const text = (usual) => mostly(usual, "", "größe", 'a"b', "a\\", ',"response_id":"x', undefined, null);
const usageRecord = record({
	thread_id: text(fc.constantFrom(THREAD, THREAD, "another")),
	turn_id: text(fc.constant("turn")),
	response_id: text(fc.nat().map((number) => `resp_${number}`)),
	model: text(fc.constantFrom("gpt-6-sol", "gpt-6-astra", "unpriced")),
	usage: counts,
});
const tokenCount = record({
	type: fc.constant("token_count"),
	info: mostly(record({ total_token_usage: counts, last_token_usage: counts }), null),
});
const item = fc.constantFrom(
	{ type: "reasoning" },
	{ type: "message", name: "write_stdin" },
	{ type: "function_call", name: "exec_command", arguments: '{"name":"wait"}' },
	{ type: "function_call", name: "write_stdin", arguments: '{"session_id":1}' },
	{ type: "function_call_output", output: ',"type":"token_usage_record",' },
	{ type: "web_search_call" },
);
const timestamp = mostly(
	fc.integer({ min: 1.7e12, max: 1.8e12 }).map((at) => new Date(at).toISOString()),
	"2027-01-02T13:21:47Z",
	"2027-01-02T13:21:47+01:00",
	"2027-13-45T13:21:47.402Z",
	"",
);
const lineOf = (type, payload) =>
	record({ timestamp, ordinal: fc.option(fc.nat(), { nil: undefined }), type: fc.constant(type), payload });
const line = fc.oneof(
	lineOf("token_usage_record", usageRecord),
	lineOf("event_msg", tokenCount),
	lineOf("response_item", item),
	lineOf("turn_context", fc.constant({ model: "gpt-6-luna", effort: "low" })),
);

function read(lines) {
	const reader = new CodexSessionReader("rollout.jsonl", undefined, KNOWN_PRICES);
	let parsed = 0;
	const visitParsedLine = reader.visitParsedLine.bind(reader);
	reader.visitParsedLine = (fields) => {
		parsed++;
		visitParsedLine(fields);
	};
	reader.readLines(Buffer.from(`${lines.join("\n")}\n`));
	return { found: { rows: reader.rows, cursor: reader.cursorAt({}) }, parsed };
}

test("Codex CLI's lines give the same rows through the byte scanner as through JSON.parse", async () => {
	let [shortcuts, rows] = [0, 0];
	await fc.assert(
		fc.property(fc.array(line, { maxLength: 12 }), (entries) => {
			const lines = [{ type: "session_meta", payload: { id: THREAD } }, ...entries].map((each) => JSON.stringify(each));
			// With a space in front, no line has the layout that the scanner knows.
			const [scanned, whole] = [read(lines), read(lines.map((each) => ` ${each}`))];
			expect(whole.parsed).toBe(lines.length);
			expect(scanned.found).toEqual(whole.found);
			shortcuts += lines.length - scanned.parsed;
			rows += scanned.found.rows.length;
		}),
		{ seed: 4, numRuns: 2000 },
	);
	expect(Math.min(shortcuts, rows)).toBeGreaterThan(2000);
});
