import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import fixture from "../fixtures/patch-cases.json";
import { RUNTIMES, sandbox } from "../support/index.ts";
import { modeOf, plant, toBytes, tree, update } from "./tree.ts";

describe.each(RUNTIMES)("the patch cases through Pi on %s", (runtime) => {
	let box;
	let pi;
	beforeAll(async () => {
		box = await sandbox({ runtime });
		pi = await box.rpc();
	});
	afterAll(() => box[Symbol.asyncDispose]());

	test.each(fixture.map((each) => [each.name, each]))("%s", async (_name, { patch, expect: wanted, ...layout }) => {
		plant(box.cwd, layout);
		const from = pi.events.length;
		const output = await pi.tool("apply_patch", patch);

		const files = Object.entries(wanted.files).filter(([, content]) => content !== null);
		expect(tree(box.cwd)).toEqual(
			Object.fromEntries([
				...files.map(([name, content]) => [name, toBytes(content).toString("latin1")]),
				...Object.entries(wanted.symlinks ?? {}).map(([name, target]) => [name, `-> ${target}`]),
			]),
		);
		for (const [name, mode] of Object.entries(wanted.modes ?? {})) expect(modeOf(box.cwd, name)).toBe(mode);
		expect(output).toMatch(wanted.ok ? /^Exit code: 0\n/ : /^(apply_patch verification failed: |Exit code: 1\n)/);
		expect((await pi.event("tool_execution_end", from)).isError).toBe(!wanted.ok);
	});

	const METHOD = "class A:\n    def f(s):\n        pass\n";
	// biome-ignore format: a table
	test.each([
		["context without its marker", "def f():\n    a()\n    b()\n", ["    a()", "+    c()", "    b()"], "matched loosely", "def f():\n    a()\n    c()\n    b()\n"],
		["lines for their anchor's body or beside it", METHOD, ["@@ def f(s):", "+    log(s)"], "is ambiguous", METHOD],
		["lines under stripped context", METHOD, [" def f(s):", "+        log(s)"], "matched loosely", METHOD.replace("pass", "log(s)\n        pass")],
		["lines for an empty block", "    f() {\n    }\n", ["@@ f() {", "+  a"], "were shifted", "    f() {\n      a\n    }\n"],
		["lines that may leave their anchor's block", "a:\n  b: 1\n", ["@@ b: 1", "+", "+c: 2"], "is ambiguous", "a:\n  b: 1\n"],
		["lines that fit at no depth", METHOD, ["@@ def f(s):", "+log(s)"], "is ambiguous", METHOD],
		["UTF-16 without a mark", "a\0\n\0b\0\n\0", ["+c"], "NUL bytes suggest that it is UTF-16", "a\0\n\0b\0\n\0"],
		["a move away and back", "1\n", ["*** Move to: t", "*** Update File: t", "*** Move to: a"], "Nothing changed.\nNote: a did not", "1\n"],
	])("%s", async (_name, before, lines, said, after) => {
		plant(box.cwd, { files: { a: before } });
		expect(await pi.tool("apply_patch", update("a", ...lines))).toContain(said);
		expect(tree(box.cwd)).toEqual({ a: after });
	});

	test.each(["loop", "loop/../a"])("a loop of links in %s is named", async (path) => {
		plant(box.cwd, { files: { a: "1\n" }, symlinks: { loop: "loop" } });
		expect(await pi.tool("apply_patch", update(path, "+2"))).toEndWith("/loop: its symbolic links form a loop");
	});
});
