import { describe, expect, test } from "bun:test";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { mayBeTransparent } from "../../src/image/transparency.ts";
import { cell, cellId, helpersOf, isAlive, NOTEBOOK, printed, sharedPi, statuses } from "../code-mode/support.ts";
import { call, RUNTIMES, sandbox, textOf, toolNames, toolOutputs, until } from "../support/index.ts";
import { inkOnGlass, measure } from "../view-image/images.ts";

test.each(RUNTIMES)("on %s, bindings last across cells and a resume, and nothing runs twice", async (runtime) => {
	await using box = await sandbox({ runtime, settings: { ...NOTEBOOK, rewind: { enabled: false } } });
	box.backend.reply(
		call(
			"exec",
			"const rows: number[] = [1, 2]; const pending = new Promise(() => {}); await tools.exec_command({ cmd: 'echo ran >> log' })",
		),
		call("exec", "rows.push(3); function total() { return rows.reduce((a, b) => a + b) }"),
	);
	expect(await box.print("go")).toEqual({ stdout: "done\n", stderr: "", code: 0 });
	expect(toolNames(box.last)).toEqual(["exec", "wait", "notebook"]);
	expect(statuses(box.backend.requests[0])).toEqual(["Notebook: 0 bindings."]);
	expect(statuses(box.last)).toHaveLength(1);

	const pi = await box.rpc(["--continue"]);
	expect(await cell(pi, "text(total())")).toBe("6");
	expect(statuses(box.last)[1]).toMatch(
		/^Lost: pending \(.*promise.*\)\nNotebook: 2 bindings.\nrows: Array\(3\)\ntotal: function$/,
	);
	expect(box.read("log")).toBe("ran\n");
});

describe("the kernel", () => {
	const files = {
		"lib.ts": "export const twice = (n: number) => n * 2; export class Thing {}",
		"node_modules/pkg/package.json": { name: "pkg", main: "main.js" },
		"node_modules/pkg/main.js": "exports.name = 'pkg'",
	};
	const s = sharedPi({ settings: { ...NOTEBOOK, notebook: { maxHeapMiB: 256 } }, files });
	const notebook = (action, more) => s.pi.tool("notebook", { action, ...more });
	const terminate = async (code) => s.pi.tool("wait", { cell_id: cellId(await s.exec(code)), terminate: true });

	test("takes TypeScript, redeclaration, top-level await and imports", async () => {
		await s.cell(`import { twice } from "./lib.ts"; import pkg from "pkg"; import * as path from "node:path";
			enum Kind { A, B } interface Unused {} const n = await Promise.resolve(2); let [p, { q }] = [1, { q: 2 }];`);
		expect(await s.cell("await using held = { [Symbol.dispose]: () => text('freed') }")).toBe("freed");
		await s.cell("const n = 21; class Kind2 {}; let p = 5");
		expect(await s.cell("text([twice(n), pkg.name, path.basename('a/b'), Kind.B, p + q, require('pkg').name])")).toBe(
			'[42,"pkg","b",1,7,"pkg"]',
		);
		expect(await s.cell("text([String.raw`é\\n`, /é/.source])")).toBe('["é\\\\n","é"]');
	});

	test("forgives console.log, stdout, a fence and a top-level return", async () => {
		expect(await s.cell("```ts\nconsole.log(1); process.stdout.write('2\\n'); 3\n```")).toBe("1\n2");
		expect(await s.cell("return 4")).toBe("4");
		expect(await s.cell("const five = await 5;\nreturn { five }")).toBe('{"five":5}');
		expect(await s.cell("const six = await 6; return six + five;")).toBe("11");
		expect(await s.cell("const seven = 7; if (await six) return 'early';\ntext('late')")).toBe("early");
		expect(await s.cell("await new Promise((done) => process.stderr.write(`${seven}`, done))")).toBe("7");
		expect(await s.cell("text(1); exit(); text(2)")).toBe("1");
	});

	test("does not let a declaration break its own globals", async () => {
		expect(
			await s.cell(
				"const text = 1, process = 2; function image() {} const content = 'mine'; console.log(text + process)",
			),
		).toBe("3\nNot kept for later cells, because built in: text, process, image");
		expect(await s.cell("globalThis.store = new Map(); text = 1; globalThis.prompt = 'kept'")).toEndWith(
			"because built in: text, store",
		);
		expect(await notebook("status", { query: "prompt" })).toContain("prompt: string(4)");
		await notebook("release", { names: ["prompt"] });
		expect(await s.cell("text([content, typeof process.pid, image.length])")).toBe('["mine","number",1]');
	});

	test("points at errors, and keeps what was bound before one", async () => {
		expect(await s.exec("let a = 1;\nlet b = ;")).toContain("exec_main.mjs:2\nlet b = ;\n        ^");
		await s.cell("\nfunction dig(value: any) {\nreturn value.missing.deeper + 1 }");
		expect(
			await s.exec("import {\ntwice } from './lib.ts'\ntype T = {\n};\nconst before = 1;\nconst after = dig(before)"),
		).toMatch(/TypeError.*\n +at dig \(exec_cell_\d+.mjs:3\)\n +at .*[ (]exec_main.mjs:6\)?$/);
		expect(await s.exec("\nnull.x")).toEndWith("')\n    at <anonymous> (exec_main.mjs:2)");
		expect(await s.cell("text([before, 'after' in globalThis])")).toBe("[1,false]");
	});

	test("lets earlier functions see a redeclared one", async () => {
		await s.cell("function rate() { return 1 } function price() { return 10 * rate() }");
		expect(await s.cell("text(price()); function rate() { return 2 }")).toBe("20");
	});

	test("saves a change inside a large object, however it was made, without a wait after each cell", async () => {
		const crashAndRead = async () => `${await s.exec("process.exit(1)")}\n${await s.cell("text(large[0].n)")}`;
		await s.cell("const large = Array.from({ length: 1e5 }, () => ({ n: 0 })), bump = () => { large[0].n++ }");
		await s.cell("large[0].n = 1");
		expect(await crashAndRead()).toEndWith("\n1");
		await s.cell("bump()");
		await notebook("restart");
		expect(await s.cell("text(large[0].n)")).toBe("2");
		// Saved in time, or named.
		await s.cell("bump()");
		expect(await crashAndRead()).toMatch(/latest changes to large, if any, were not saved|\n3$/);
		await notebook("release", { names: ["large"] });
	});

	test("survives and reports errors in the background", async () => {
		const result = await s.cell(
			"setTimeout(() => { throw new Error('late') }); Promise.reject('loose'); await Bun.sleep(30)",
		);
		expect(result).toContain("Uncaught in the background: Error: late");
		expect(result).toContain("Uncaught in the background: loose");
	});

	test("runs parallel cells in turn, and none beside a yielded one", async () => {
		s.box.backend.reply([call("exec", "await Bun.sleep(30); const first = 1"), call("exec", "text(first)")]);
		await s.pi.prompt("go");
		expect(printed(textOf(toolOutputs(s.box.last).at(-1)))).toBe("1");
		const id = cellId(
			await s.exec("yield_control(); while (!(await Bun.file('go').exists())) await Bun.sleep(10); text('over')"),
		);
		expect(await s.exec("1")).toBe(`Cell ${id} is still running. Use wait to finish or terminate first.`);
		expect(await notebook("release", { names: ["first"] })).toContain("still running");
		s.box.write({ go: "" });
		expect(printed(await s.pi.tool("wait", { cell_id: id }))).toBe("over");
	});

	test("keeps even live bindings when a spinning cell, or one that awaits a tool, is terminated", async () => {
		await s.cell("const live = new Promise(() => {})");
		expect(await terminate("const early = 1; yield_control(); while (true) {}")).toMatch(
			/^Script terminated\n.*\nOutput:\n$/,
		);
		const retrying =
			"for (;;) try { const call = tools.exec_command({ cmd: 'echo x >> tries; sleep 60' }); yield_control(); await call } catch {}";
		expect(await terminate(retrying)).toMatch(/^Script terminated\n.*\nOutput:\n$/);
		expect(await s.cell("text([early, live instanceof Promise])")).toBe("[1,true]");
	});

	test("stops any other cell with a new kernel, and names what that lost", async () => {
		const ticking = await terminate("let ticks = 0; yield_control(); for (;;) { ticks++; await Bun.sleep(1) }");
		expect(ticking).toMatch(/^Script terminated[\s\S]*nothing was run again[\s\S]*Lost: .*live \(/);
		expect(await s.cell("const was = ticks; await Bun.sleep(30); text(ticks > 0 && ticks === was)")).toBe("true");
		expect(await terminate("const doomed = 1; await Bun.sleep(1); yield_control(); while (true) {}")).toContain(
			"this cell's bindings are gone",
		);
		expect(await s.cell("text([early, typeof doomed])")).toBe('[1,"undefined"]');
	});

	test("comes back from a crash, the heap limit and a kill between cells, without the processes that it started", async () => {
		const child = await s.cell("text(Bun.spawn(['sleep', '60']).pid)");
		expect(await s.exec("process.abort()")).toMatch(/^Script failed[\s\S]*SIGABRT[\s\S]*Restored the last checkpoint/);
		await until(() => !isAlive(child));
		expect(await s.exec("const all = []; for (;;) all.push(new Uint8Array(1 << 22).fill(1))")).toContain(
			"out of memory (the limit is 256 MiB)",
		);
		await notebook("checkpoint");
		const [pid] = helpersOf(s.pi, "notebook");
		process.kill(pid, "SIGKILL");
		await until(() => !helpersOf(s.pi, "notebook").includes(pid) && !existsSync(`/proc/${pid}`));
		expect(await s.cell("text([early, typeof all])")).toMatch(
			/^\[1,"undefined"\]\n.*SIGKILL. It restarted from its last checkpoint/,
		);
	});

	test("restores data, functions, classes and built-in imports, and names the rest", async () => {
		await notebook("reset");
		await s.cell(`import fs, { readFileSync } from "node:fs"; import { twice, Thing } from "./lib.ts";
			const data = { when: new Date(0), map: new Map([[1, 2n]]), re: /x/g }; data.self = data; const same = data;
			const bytes = Buffer.from("hi"); class Zoo { hello() { return "hi " + this.name } } class Ape extends Zoo { name = "ape" } const ape = new Ape();
			class Secret { #n = 1; get n() { return this.#n } } const secret = new Secret(); const thing = new Thing();
			class Loud { static { fs.appendFileSync("loud", "x") } }
			const helper = () => readFileSync("lib.ts").length > 0; helper.usage = "helper()";
			const counter = (() => { let n = 0; return () => ++n })(); const weak = new WeakMap(); const huge = "x".repeat(33 << 20);`);
		const restarted = await notebook("restart");
		expect(restarted.match(/\w+(?= \((?:its?|restoring) )/g).sort()).toEqual([
			"Loud",
			"Thing",
			"huge",
			"secret",
			"thing",
			"twice",
			"weak",
		]);
		expect(restarted).toContain("Restored without the local variables that they may use: counter\n");
		expect(restarted).toContain("helper: function - helper()");
		expect(
			await s.cell(
				"text([same === data, data.self === data, data.map.get(1) === 2n, +data.when, bytes.toString(), ape.hello(), helper(), fs.existsSync('lib.ts')])",
			),
		).toBe('[true,true,true,0,"hi","hi ape",true,true]');
		expect(s.box.read("loud")).toBe("x");
		expect(await notebook("restart")).not.toContain("Lost");
	});

	test("restores instances at any depth, and names those that become plain objects", async () => {
		await notebook("reset");
		await s.cell(`import { Thing } from "./lib.ts"; class Point { x = 1; double() { return this.x * 2 } }
			const nested = { a: Buffer.from("hi"), list: [new Map([[new Point(), new Set([Buffer.from("x")])]])],
				bare: Object.create(null), floats: new Float32Array([1]), error: Object.assign(new TypeError("no"), { code: "E1" }) };
			const mixed = { thing: new Thing() };`);
		expect(await notebook("restart")).toContain("Restored with plain objects in place of instances: mixed (Thing)\n");
		const check = `const [[point, [inner]]] = nested.list[0];
			text([nested.a.toString(), point.double(), Buffer.isBuffer(inner), Object.getPrototypeOf(nested.bare),
				nested.floats instanceof Float32Array, nested.error instanceof TypeError, nested.error.code])`;
		expect(await s.cell(check)).toBe('["hi",2,true,null,true,true,"E1"]');
	});

	test("finds instances in arrays with named properties, holes or themselves in them, and in wide rows", async () => {
		await notebook("reset");
		await s.cell(`const named = Object.assign([{ id: 1 }], { note: Buffer.from("a") });
			const sparse = []; sparse[4e9] = Buffer.from("b");
			const looped = [{ id: 1 }, Buffer.from("c")]; looped.push(looped);
			const wide = [{ ...Array(100).fill(0), last: Buffer.from("d") }];`);
		await notebook("restart");
		expect(await s.cell('text([named.note, sparse[4e9], looped[2][1], wide[0].last].join(""))')).toBe("abcd");
	});

	test("keeps data whose class was released or only shares a global's name, and errors that hold live objects", async () => {
		await notebook("reset");
		s.box.write({ "events.js": "export class Event { kind = 'mine' }" });
		await s.cell(`class Row { n = 1 } const rows = [new Row()];
			const events = [new (await import("./events.js")).Event()];
			const failures = [Object.assign(new Error("no"), { code: 7, retry() {}, signal: AbortSignal.abort() })];`);
		await notebook("release", { names: ["Row"] });
		expect(await notebook("restart")).toMatch(/in place of instances: events \(Event\), rows \(Row\)\n/);
		expect(
			await s.cell("text([rows, events, events[0] instanceof Event, failures[0].message, failures[0].code])"),
		).toBe('[[{"n":1}],[{"kind":"mine"}],false,"no",7]');
	});

	test("loads the new code after a module or what it imports is edited, also after a failure", async () => {
		s.box.write({
			"a.cjs": "module.exports = require('./b.cjs')",
			"b.cjs": "module.exports = 1",
			"c.ts": "export { n } from './d'",
			"d.ts": "export const n = (",
			"node_modules/dep/index.js": "module.exports = { version: 1 }",
		});
		const load = "import { n } from './c.ts'; text([require('./a.cjs'), n, require('dep').version])";
		expect(await s.exec(load)).toStartWith("Script failed");
		s.box.write({ "d.ts": "export const n = 1" });
		expect(await s.cell(`${load}; require('dep').marked = true`)).toBe("[1,1,1]");
		s.box.write({ "b.cjs": "module.exports = 2", "d.ts": "export const n = 2" });
		expect(await s.cell(`${load}; text(require('dep').marked)`)).toBe("[2,2,1]\ntrue");
		s.box.write({ "node_modules/dep/index.js": "module.exports = { version: 2 }" });
		expect(await s.cell(load)).toBe("[2,2,2]");
		const rewriting =
			"for (const v of [3, 4]) { await Bun.write('b.cjs', 'module.exports = ' + v); text(require('./a.cjs')) }";
		expect(await s.cell(rewriting)).toBe("3\n4");
		await s.cell(load);
		renameSync(join(s.box.cwd, "d.ts"), join(s.box.cwd, "d.mts"));
		expect(await s.cell(load)).toStartWith("[4,2,2]");
		s.box.write({ "d.mts": "export const n = 5" });
		expect(await s.cell("text(n)")).toStartWith("2\nChanged since it was loaded: d.mts.");
		expect(await s.cell("text(require.resolve('./a.cjs'))")).toBe(`${s.box.cwd}/a.cjs`);
	});

	test("shrinks a large transparent image without making it a JPEG", async () => {
		s.box.write({ "ink.png": inkOnGlass(1600) });
		const { output } = await s.pi.toolOutput(
			"exec",
			`image({ data: (await Bun.file("ink.png").bytes()).toBase64(), mimeType: "image/png" })`,
		);
		const url = output.find((part) => part.image_url).image_url;
		expect(url.length).toBeLessThan(4.5 * 2 ** 20 + 30);
		expect(await measure(url)).toStartWith("png ");
		expect(mayBeTransparent(Buffer.from(url.split(",")[1], "base64"), "png")).toBe(true);
		// The later tests need not send the image again with every request.
		await s.pi.send("new_session");
	});

	test("prints a command's result plainly when asked to", async () => {
		const code = "text(await tools.exec_command({ cmd: `printf '\\\\033[1ma\\\\nb'` }))";
		expect(JSON.parse(await s.cell(code)).output).toBe("a\nb");
		await s.pi.command("/codex set notebook.plainCommandOutput true");
		expect(await s.cell(code)).toMatch(/Process exited with code 0\n.*\nOutput:\na\nb$/);
	});

	test("checkpoints, and takes its processes along, when Pi is killed", async () => {
		const child = await s.cell("const last = 'word'; text(Bun.spawn(['sleep', '60']).pid)");
		const [kernel] = helpersOf(s.pi, "notebook");
		s.pi.process.kill("SIGKILL");
		await until(() => !isAlive(kernel) && !isAlive(child));
		expect(await cell(await s.box.rpc(["--continue"]), "text(last)")).toBe("word");
	});
});
