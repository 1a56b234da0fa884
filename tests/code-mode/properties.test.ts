import { expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { describeChanges } from "../../src/code-mode/inventory.ts";
import { CellOutput } from "../../src/code-mode/output.ts";
import { typeOf } from "../../src/code-mode/signature.ts";
import { parseSource } from "../../src/code-mode/source.ts";
import { Store } from "../../src/code-mode/store.ts";
import { BindingStore } from "../../src/notebook/binding-store.ts";
import { truncate } from "../../src/shell/truncate.ts";

const seeded = { seed: 4, numRuns: 200 };
const key = fc.constantFrom("a", "b", "c", "__proto__");

test("a fence and a pragma leave every line of code where it was", async () => {
	const lines = fc.array(fc.stringMatching(/^[a-z][a-z`() ]*;$/), { minLength: 1 });
	await fc.assert(
		fc.property(
			lines,
			fc.shuffledSubarray(["fence", "pragma"]),
			fc.constantFrom("\n", "\r\n"),
			(code, wrappers, eol) => {
				const wrap = (inner, kind) =>
					kind === "fence" ? ["```js", ...inner, "```"] : ['// @exec: {"yield_time_ms": 7}', ...inner];
				const parsed = parseSource(wrappers.reduce(wrap, code).join(eol));
				expect(parsed.code.trimEnd().split(/\r?\n/)).toEqual([...wrappers.map(() => ""), ...code]);
				expect(parsed.yieldMs).toBe(wrappers.includes("pragma") ? 7 : undefined);
			},
		),
		seeded,
	);
});

test("a cell's parts are cut like their joined text", async () => {
	await fc.assert(
		fc.property(fc.array(fc.string({ unit: "grapheme" })), fc.nat(30), (parts, budget) => {
			const output = new CellOutput();
			for (const text of parts) output.add({ text });
			expect(output.text(budget)).toBe(truncate(parts.join("\n"), budget));
		}),
		seeded,
	);
});

test("a copy of the store that takes the changes since any version is up to date", async () => {
	await fc.assert(
		fc.property(fc.array(fc.tuple(key, fc.option(fc.constantFrom("1", "2")), fc.boolean())), (steps) => {
			const [store, truth, copy] = [new Store(), new Map(), new Map()];
			let version = 0;
			for (const [name, json, sync] of steps) {
				store.put([name, json]);
				truth.set(name, json);
				if (!sync) continue;
				for (const change of store.since(version)) copy.set(...change);
				version = store.version;
				for (const [known, value] of truth) expect(copy.get(known) ?? null).toBe(value);
			}
		}),
		seeded,
	);
});

test("an inventory names exactly what changed, and once", async () => {
	const toolset = fc.uniqueArray(
		fc.record({ name: fc.constantFrom("t1", "t2", "t3"), contract: fc.constantFrom("x", "y") }),
		{ selector: ({ name }) => name },
	);
	await fc.assert(
		fc.property(fc.array(toolset), (toolsets) => {
			let [known, before] = [{}, []];
			for (const tools of toolsets) {
				const items = tools.map((tool) => ({ ...tool, line: tool.name }));
				const contract = (list, name) => list.find((tool) => tool.name === name)?.contract;
				const changes = describeChanges(known, items);
				expect(changes?.text.match(/t\d/g).sort() ?? []).toEqual(
					["t1", "t2", "t3"].filter((name) => contract(before, name) !== contract(tools, name)),
				);
				[known, before] = [{ ...known, ...changes?.digests }, tools];
				expect(describeChanges(known, items)).toBeUndefined();
			}
		}),
		seeded,
	);
});

test("any schema, also one that refers to itself, has a bounded signature", async () => {
	expect(
		typeOf({
			type: "object",
			properties: { a: { $ref: "#/$defs/k" }, "b-c": { type: ["integer", "null"] } },
			required: ["a"],
			$defs: { k: { enum: ["x", 1] } },
		}),
	).toBe('{a: "x" | 1; "b-c"?: number | null}');
	expect(
		typeOf({ properties: Object.fromEntries([..."abcdefghij"].map((name) => [name, { $ref: "#" }])) }).length,
	).toBeLessThan(200);
	const schema = fc.anything({
		key: fc.constantFrom("type", "properties", "items", "anyOf", "enum", "$ref", "required"),
	});
	await fc.assert(
		fc.property(schema, (any) => typeof typeOf(any) === "string"),
		seeded,
	);
});

test("processes that share saved bindings never overwrite a value that they have not seen", async () => {
	const root = mkdtempSync(join(tmpdir(), "pi-codex-bindings-"));
	let runs = 0;
	await fc.assert(
		fc.asyncProperty(fc.array(fc.tuple(fc.nat(1), key, fc.boolean()), { maxLength: 8 }), async (steps) => {
			const dir = join(root, String(runs++));
			const sides = [0, 1].map(() => ({ saved: new BindingStore(dir, () => {}), items: new Map() }));
			for (const [step, [side, name, remove]] of steps.entries()) {
				const { saved, items } = sides[side];
				if (remove) items.delete(name);
				else items.set(name, { entry: { kind: "value", blob: `v${step}` }, bytes: () => Buffer.from(`v${step}`) });
				await saved.sync(items);
			}
			const kept = [...(await new BindingStore(dir, () => {}).load()).values()].map(({ bytes }) => String(bytes));
			for (const { items } of sides) for (const { entry } of items.values()) expect(kept).toContain(entry.blob);
		}),
		{ ...seeded, numRuns: 40 },
	);
	rmSync(root, { recursive: true });
});
