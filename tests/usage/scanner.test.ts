import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { scanLines, toEntryId } from "../../src/usage/import/pi-scanner.ts";
import { isPoll, onlyPolls } from "../../src/usage/polling.ts";
import { usage } from "./sessions.ts";

/** Text that looks like what the scanner searches for. */
const DECOYS = ['"usage":{', 'usage"', '],"api":"', '"name":"wait"', "}}", "\\", '"', "é", "\n", "\r"];
const text = fc.array(fc.constantFrom(...DECOYS), { maxLength: 3 }).map((parts) => parts.join(""));
const id = fc.constantFrom("0a1b2c3d", "0a1b2c3e", "größe!", "e1", "00000000-0000-4000-8000-000000000000");
const decoyObject = fc.constantFrom({}, { usage: { input: 9 } }, { list: [], api: "x", usage: 1 }, { name: "wait" });
const toolCall = (name, args) => fc.record({ type: fc.constant("toolCall"), name: fc.constant(name), arguments: args });
const block = fc.oneof(
	fc.record({ type: fc.constant("text"), text }),
	toolCall("exec_command", decoyObject),
	toolCall("write_stdin", fc.record({ chars: text })),
	toolCall("wait", fc.constant({ cell_id: "1" })),
	toolCall("exec", fc.constantFrom({ code: "await tools.write_stdin({session_id: 1})" }, { code: "1" })),
);
const content = fc.array(block, { maxLength: 3 });
const assistant = fc
	.tuple(
		content,
		fc.nat(9000),
		fc.record({ responseId: text, errorMessage: text, details: decoyObject }, { requiredKeys: [] }),
	)
	.map(([content, input, more]) => {
		const route = { api: "openai-codex-responses", provider: "openai-codex", model: "gpt-6-sol" };
		return { role: "assistant", content, ...route, usage: usage({ input }), timestamp: 1_800_000_000_000, ...more };
	});
const other = fc.record(
	{
		role: fc.constantFrom("user", "toolResult", "assistant"),
		content,
		details: decoyObject,
		usage: fc.constant(usage()),
	},
	{ requiredKeys: ["role", "content"] },
);
const entry = fc
	.tuple(fc.constantFrom("message", "message", "message", "custom"), id, fc.option(id), fc.oneof(assistant, other))
	.map(([type, id, parentId, message]) => ({ type, id, parentId, timestamp: "2027-01-15T08:00:00.000Z", message }));

/** All that the reader takes from a message. */
function essentials(id, parentId, message) {
	if (!message?.usage) return { id, parentId };
	const { role, content, responseId, ...fields } = message;
	return { id, parentId, ...fields, responseId: responseId || id, polls: onlyPolls(content) };
}

test("the byte scanner finds in every line what JSON.parse finds", async () => {
	let shortcuts = 0;
	await fc.assert(
		fc.property(fc.array(entry, { maxLength: 8 }), (entries) => {
			const lines = entries.map((each) => JSON.stringify(each));
			const bytes = Buffer.from(`${lines.join("\n")}\n`);
			const fromEntry = ({ id, parentId, message }) => essentials(id, parentId ?? "", message);
			const found = [];
			scanLines(
				{
					visitEntry: (parsed) => found.push(fromEntry(parsed)) > 0,
					visitMessage(id, parentId, reply) {
						if (reply) shortcuts++;
						return found.push(essentials(toEntryId(id), toEntryId(parentId), reply)) > 0;
					},
				},
				bytes,
			);
			expect(found).toEqual(lines.map((line) => fromEntry(JSON.parse(line))));
			expect(bytes.toString()).toBe(`${lines.join("\n")}\n`);
		}),
		{ seed: 4, numRuns: 1000 },
	);
	expect(shortcuts).toBeGreaterThan(200);
});

test.each([
	["wait", { cell_id: "1" }, true],
	["wait", { cell_id: "1", terminate: true }, false],
	["wait", { seconds: 5 }, false],
	["exec", "const r = await tools.write_stdin({ session_id: 3, chars: '', terminate: false }); text(r)", true],
	["exec", 'await tools["write_stdin"]({"session_id": 3, "chars": ""})', true],
	["exec", "await tools.write_stdin({ session_id: 3, chars })", false],
	["exec", 'await tools.write_stdin({ session_id: 3, chars: "\\u0003" })', false],
	["exec", "await tools.write_stdin({ session_id: 3 }); await tools.exec_command({ cmd: 'ls' })", false],
	["exec", "text(1 + 1)", false],
])("%s with %j is a poll: %p", (name, input, expected) => {
	expect(isPoll(name, input)).toBe(expected);
});
