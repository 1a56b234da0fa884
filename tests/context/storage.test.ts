import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { keepNewest, shrinkToBudget, tokensOf } from "../../src/context/compaction/budget.ts";
import { readNotes, runNotes } from "../../src/context/notes/files.ts";
import { runHistory } from "../../src/context/notes/history.ts";
import { toFunctionCall, toNamespaceInput } from "../../src/context/notes/namespaces.ts";
import { checkParams } from "../../src/context/notes/params.ts";
import { Transcript } from "./sessions.ts";

const SEEDED = { seed: 5, numRuns: 100 };
const anyText = fc.string({ unit: "grapheme", maxLength: 30 });

function notesIn(session = new Transcript("/")) {
	const store = (data) => session.entry("codex-context-note", data);
	return (action, fields) =>
		runNotes(
			readNotes(session.manager.getBranch(), "/root"),
			"/root",
			checkParams("notes", { action, ...fields }),
			store,
		);
}

describe("notes", () => {
	test("any writes and appends read back exactly", () => {
		const change = fc.record({
			append: fc.boolean(),
			path: fc.constantFrom("a", "dir/a", "notes/a", "ü b"),
			text: anyText,
		});
		const holds = fc.property(fc.array(change), (changes) => {
			const notes = notesIn();
			const expected = {};
			for (const { append, path, text } of changes) {
				notes(append ? "append_to_file" : "write_file", { path, text });
				expected[path] = ((append && expected[path]) || "") + text;
			}
			for (const [path, text] of Object.entries(expected))
				expect(notes("read_file", { path: `/root/notes/${path}` }).file.content).toBe(text);
		});
		return fc.assert(holds, SEEDED);
	});

	test("reads lines from either end, and a long note in pages", () => {
		const notes = notesIn();
		notes("write_file", { path: "a", text: "1\n2\n3\n4" });
		const lines = (start_line, stop_line) => notes("read_file", { path: "a", start_line, stop_line }).file.content;
		expect([lines(2, 3), lines(-2, null), lines(null, -3), lines(3, 99), lines(9, 12)]).toEqual([
			"2\n3",
			"3\n4",
			"1\n2",
			"3\n4",
			"",
		]);
		expect(notes("read_file", { path: "missing" })).toEqual({ file: null });
		notes("write_file", { path: "long", text: `${"x".repeat(999)}\n`.repeat(100) });
		expect(notes("read_file", { path: "long" }).file).toMatchObject({ stop_line: 40, next_line: 41, total_lines: 101 });
	});

	test("lists and searches by prefix, in order and in pages", () => {
		const notes = notesIn();
		for (const path of ["b/2", "a", "b/1"]) notes("write_file", { path, text: `x\nNeedle in ${path}\nNeedle again` });
		const paths = ({ files }) => files.map((file) => file.path.replace("/root/notes/", ""));
		expect(paths(notes("list_files_by_prefix", { prefix: "b/", file_order: "descending" }))).toEqual(["b/2", "b/1"]);
		const first = notes("list_files_by_prefix", { prefix: "/root/notes", max_results: 2 });
		expect([paths(first), paths(notes("list_files_by_prefix", { cursor: first.next_cursor }))]).toEqual([
			["a", "b/1"],
			["b/2"],
		]);
		expect(notes("search_contents", { query: "needle" }).files).toEqual([]);
		expect(
			notes("search_contents", { query: "Needle", path_prefix: "b", max_files: 1, max_matches_per_file: 1 }).files,
		).toEqual([{ path: "/root/notes/b/1", matches: [{ line_number: 2, line: "Needle in b/1" }] }]);
	});

	test("refuses bad paths, missing fields and a note past 1,000,000 bytes, and loses nothing", () => {
		const notes = notesIn();
		for (const path of ["../a", "a//b", "a/.", "a/"])
			expect(() => notes("write_file", { path, text: "" })).toThrow('".." part');
		expect(() => notes("write_file", { path: "a" })).toThrow("needs text");
		expect(() => notes("constructor")).toThrow("has no action");
		notes("write_file", { path: "full", text: "é".repeat(500_000) });
		expect(() => notes("append_to_file", { path: "full", text: "!" })).toThrow("Nothing was written");
		expect(notes("list_files_by_prefix").files[0].bytes).toBe(1_000_000);
	});
});

describe("history", () => {
	const session = new Transcript("/");
	const long = `${"😀".repeat(6000)} the match`;
	const id = session.user(long);
	session.marker(0);
	session.tool("call_1", "listing");
	session.manager.appendMessage({
		role: "bashExecution",
		command: "secret",
		output: "",
		excludeFromContext: true,
		timestamp: 1,
	});
	session.manager.appendContextEdit(session.user("a secret"), { content: "redacted" });
	session.marker(1);
	session.reply("later");
	const history = (action, fields) =>
		runHistory(session.manager.getBranch(), checkParams("history", { action, ...fields }));
	const previews = (fields) => history("list_items", fields).items.map((item) => item.truncated_content);

	test("filters by window, role and tool, in either order", () => {
		expect(history("list_windows", { recent_first: true }).windows).toEqual([
			{ window_id: "w1", item_count: 1 },
			{ window_id: "w0", item_count: 4 },
		]);
		expect(previews({ tool_name: "exec_command" })).toEqual(["exec_command(cmd=ls)", "listing"]);
		expect(previews({ role: "tool", tool_namespace: "functions", max_chars_per_item: 4 })).toEqual(["list"]);
		expect(previews({ window_id: "w0", recent_first: true, limit: 1 })).toEqual(["redacted"]);
	});

	test("shows the match in a long item, and nothing that the user kept from the model", () => {
		expect(history("search_contents", { query: "the match" }).items[0].truncated_content).toEndWith("the match");
		expect(history("search_contents", { query: "secret" }).items).toEqual([]);
	});

	test("reads an item in pages of any size without splitting a character", () => {
		const holds = fc.property(fc.integer({ min: 500, max: 9000 }), (limit_chars) => {
			const pages = [];
			for (let offset_chars = 0; offset_chars !== undefined; ) {
				const { item } = history("read_item", { window_id: "w0", item_id: id.slice(-6), offset_chars, limit_chars });
				pages.push(item.content);
				offset_chars = item.next_offset_chars;
			}
			return pages.join("") === long && pages.every((page) => page.isWellFormed());
		});
		return fc.assert(holds, SEEDED);
	});
});

describe("budgets", () => {
	const sized = fc
		.tuple(fc.constantFrom("x", "é", "😀"), fc.integer({ min: 1, max: 20_000 }))
		.map(([char, n]) => char.repeat(n));
	const message = sized.map((text) => ({ role: "user", content: [{ type: "input_text", text }] }));
	const output = sized.map((output) => ({ type: "function_call_output", call_id: "call", output }));
	const total = (items) => items.reduce((sum, item) => sum + tokensOf(item), 0);

	test("retention always keeps the newest message, and stays within its tokens", () => {
		const holds = fc.property(fc.array(message, { minLength: 1 }), (messages) => {
			const kept = keepNewest(messages, { tokens: 16_000, imageBytes: 8e6 });
			expect(kept.at(-1).content[0].text).toStartWith(messages.at(-1).content[0].text.slice(0, 100));
			expect(total(kept)).toBeLessThan(16_020);
		});
		return fc.assert(holds, SEEDED);
	});

	test("fitting keeps every item, and changes none of a request that fits", () => {
		const holds = fc.property(fc.array(fc.oneof(message, output)), (input) => {
			const fitted = shrinkToBudget(input, { tokens: 8000, imageBytes: 0 });
			expect(fitted.map((item) => item.role ?? item.call_id)).toEqual(input.map((item) => item.role ?? item.call_id));
			expect(total(fitted)).toBeLessThanOrEqual(8000);
			if (total(input) <= 8000) expect(fitted).toEqual(input);
		});
		return fc.assert(holds, SEEDED);
	});
});

test("a Remote call goes back to the server as the model made it", () => {
	const holds = fc.property(anyText, anyText, (path, text) => {
		const item = {
			type: "function_call",
			call_id: "c",
			namespace: "notes",
			name: "write_file",
			arguments: JSON.stringify({ path, text }),
		};
		expect(toNamespaceInput([toFunctionCall(item)])).toEqual([item]);
	});
	return fc.assert(holds, SEEDED);
});
