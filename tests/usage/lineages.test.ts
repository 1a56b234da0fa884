import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Lineages } from "../../src/usage/import/lineages.ts";
import { toEntryId, toEntryKey } from "../../src/usage/import/pi-scanner.ts";

test("each id gives back the lineage that it was last set to", async () => {
	const ids = ["00000000", "00000400", "80000000", "fffffc00", "", "0", "1024", "entry-1", "0000000A", "größe!"];
	const lineage = fc.record({
		provider: fc.constantFrom("a", "b"),
		model: fc.constantFrom("a", "b"),
		reasoning: fc.constantFrom("a", "b"),
		codex: fc.boolean(),
		prompt: fc.nat(),
	});
	await fc.assert(
		fc.property(fc.array(fc.tuple(fc.constantFrom(...ids), lineage), { size: "medium" }), (entries) => {
			const lineages = new Lineages();
			const expected = new Map();
			for (const [id, value] of entries) {
				lineages.set(toEntryKey(id), value);
				expected.set(id, value);
				if (value.codex) for (const id of ids) expect(lineages.get(toEntryKey(id))).toEqual(expected.get(id));
			}
		}),
		{ seed: 1 },
	);
	expect(ids.map(toEntryKey).map(toEntryId)).toEqual(ids);
});
