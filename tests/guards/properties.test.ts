import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { formatPatch } from "../../src/guards/patch.ts";
import { typeInto } from "../../src/guards/typing.ts";
import { parsePatch } from "../../src/patch/parse.ts";

const SEEDED = { seed: 14, numRuns: 300 };

test("a patch that is written out again after a rewrite means what it meant", async () => {
	const path = fc.stringMatching(/^[a-z][a-z ./]{0,8}[a-z]$/);
	const text = fc.constantFrom("", " ", "x", "\tx ", "@@", "*** End of File", "+-", "é");
	const hunk = fc.record({
		anchors: fc.array(fc.constantFrom("class A", "  def f():"), { maxLength: 2 }),
		lines: fc.array(fc.record({ sign: fc.constantFrom(" ", "-", "+"), text }), { minLength: 1, maxLength: 4 }),
		atEnd: fc.boolean(),
		numbered: fc.boolean(),
	});
	const section = fc.oneof(
		fc.record({ kind: fc.constant("add"), path, lines: fc.array(text, { maxLength: 3 }) }),
		fc.record({ kind: fc.constant("delete"), path }),
		fc.record({
			kind: fc.constant("update"),
			path,
			moveTo: fc.option(path, { nil: undefined }),
			hunks: fc.array(hunk, { minLength: 1, maxLength: 3 }),
		}),
	);
	await fc.assert(
		fc.asyncProperty(fc.array(section, { minLength: 1, maxLength: 3 }), async (sections) => {
			expect(parsePatch(formatPatch(sections))).toMatchObject(JSON.parse(JSON.stringify(sections)));
		}),
		SEEDED,
	);
});

test("guards see the same lines however the keys are split over calls", async () => {
	const keys = fc.string({
		unit: fc.constantFrom("r", "m", " ", "\n", "\x03", "\x04", "\x15", "\x7f", "😀"),
		maxLength: 6,
	});
	await fc.assert(
		fc.asyncProperty(fc.array(keys, { maxLength: 6 }), async (calls) => {
			let unentered = "";
			const lines = calls.flatMap((chars) => {
				const typed = typeInto(unentered, chars);
				unentered = typed.unentered;
				return typed.entered.split("\n");
			});
			const whole = typeInto("", calls.join(""));
			expect([lines.filter(Boolean), unentered]).toEqual([whole.entered.split("\n").filter(Boolean), whole.unentered]);
		}),
		SEEDED,
	);
});
