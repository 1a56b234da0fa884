import { expect, test } from "bun:test";
import { runInNewContext } from "node:vm";
import * as fc from "fast-check";
import { liftDeclarations } from "../../native/notebook/declarations.ts";
import { parseCell } from "../../native/notebook/syntax.ts";

/** Statements that give `name` the value 1, none with a closing semicolon. */
const FORMS = [
	"const name = 1",
	"let name\n[1].map((n) => (name = n))",
	"const { a: [, name = 1] } = {\na: [] }",
	"let [name] = [1], name_other",
	"var name: number = await 1",
	"for (var name = 0; name < 1; name++) {}",
	"for (var { name } of [{ name: 1 }]) {}",
	"if (true) var name = 1; else {}",
	"try { var name = 1 } finally { let inner = 2 }",
	"const name = name_fn()\nfunction name_fn() {\nreturn 1 }",
	"class name_class { n = 1 }\n[0].map(() => {})\nconst name = new name_class().n",
	"export const name = 1\nexport { name as name_alias }",
	"enum name_enum { A, B }\nconst name = name_enum.B",
];

test("any mix of declarations outlives its cell, with each line in its place", async () => {
	const mixes = fc.array(fc.tuple(fc.constantFrom(...FORMS), fc.constantFrom("\n", ";", "\r\n", " // note\n")));
	await fc.assert(
		fc.asyncProperty(mixes, async (mix) => {
			const code = mix.map(([form, end], n) => form.replaceAll("name", `v${n}`) + end).join("");
			const { js, program } = parseCell(code);
			const { names, body } = liftDeclarations(js, program);
			const globals = Object.fromEntries(names.map((name) => [name, undefined]));
			await runInNewContext(`(async function () { ${body}\n})()`, globals);
			expect(Object.keys(globals)).toEqual(names);
			expect(mix.map((_, n) => globals[`v${n}`])).toEqual(mix.map(() => 1));
			expect(body.split("\n")).toHaveLength(code.split("\n").length);
		}),
		{ seed: 1, numRuns: 60 },
	);
});
