import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { CODE, PNG, sharedPi } from "./support.ts";

/** Defines `foreign(value)`: whether any object reachable from it was made outside the cell's realm. */
const FOREIGN = `
function foreign(start) {
	const seen = new Set([start]);
	for (const value of seen) {
		if (Object(value) !== value) continue;
		const parent = Object.getPrototypeOf(value);
		if (parent === null && value !== Object.prototype && Object.hasOwn(value, "hasOwnProperty")) return true;
		if (typeof value === "function" && value !== Function.prototype && !(value instanceof Function)) return true;
		seen.add(parent);
		for (const key of Reflect.ownKeys(value)) {
			const { value: held, get, set } = Object.getOwnPropertyDescriptor(value, key);
			seen.add(held).add(get).add(set);
		}
	}
	return false;
}`;

describe("a cell has no ambient authority", () => {
	const s = sharedPi({
		settings: CODE,
		files: { "dot.png": Buffer.from(PNG, "base64"), "module.mjs": "export default 1" },
	});
	const ask = async (code) =>
		JSON.parse(await s.cell(`${FOREIGN}\ntext(JSON.stringify(await (async () => { ${code} })()))`));

	test("it has no runtime globals, by any way of asking", async () => {
		const names =
			"process Bun require module fetch WebSocket Worker ShadowRealm WebAssembly SharedArrayBuffer Atomics FinalizationRegistry Buffer";
		const found = await ask(`
			const compilers = [eval, (s) => Function("return " + s)(), (s) => text.constructor("return " + s)(),
				(s) => tools.exec_command.constructor("return " + s)(), (s) => globalThis.constructor.constructor("return " + s)()];
			return "${names}".split(" ").filter((name) => compilers.some((run) => run("typeof " + name) !== "undefined"));`);
		expect(found).toEqual([]);
	});

	test("every object that it is handed is of its own realm", async () => {
		expect(
			await ask(`
			store("k", { a: [] });
			const pending = tools.exec_command({ cmd: "true" });
			const handed = [globalThis, ALL_TOOLS, tools, tools.mcp__unknown__tool, pending, await pending, load("k"), as_settled([]),
				await tools.view_image({ path: "dot.png" }), setTimeout(() => {}),
				await new Promise((resolve) => setTimeout(function () { resolve([this, arguments]) })),
				await new Promise((resolve) => setTimeout(new Proxy(() => {}, { apply: (...args) => resolve(args) }))),
				await new Promise((resolve) => setTimeout(Function("resolve", "resolve([arguments.callee.caller])"), 0, resolve))];
			return handed.map(foreign).filter(Boolean);`),
		).toEqual([]);
	});

	test("so is every error, also from a full stack", async () => {
		const [count, leaked] = await ask(`
			const errors = [];
			const attempts = [() => tools.nope(), () => tools.exec_command(1), () => image(1), () => content(1), () => store("f", text),
				() => store("big", "x".repeat(17 << 20)), () => setTimeout(() => {}, Symbol()), () => text({ wall_time_seconds: 1, toJSON() {} })];
			for (const attempt of attempts) try { await attempt() } catch (error) { errors.push(error) }
			let depth = 0;
			(function dive() {
				try { dive() } catch {}
				if (depth++ < 300) for (const use of [() => load("k"), () => ALL_TOOLS, () => "a" in tools, () => tools.a]) try { use() } catch (error) { errors.push(error) }
			})();
			return [errors.length, errors.filter((error) => Object(error) === error && !(error instanceof Error)).length];`);
		expect(count).toBeGreaterThan(8);
		expect(leaked).toBe(0);
	});

	test("stack traces are only text", async () => {
		expect(
			await ask(`
			const hook = (_, sites) => sites;
			try { Error.prepareStackTrace = hook } catch {}
			try { Object.defineProperty(Error, "prepareStackTrace", { value: hook }) } catch {}
			Function.prototype.prepareStackTrace = Object.prototype.prepareStackTrace = hook;
			const holder = {};
			Error.captureStackTrace(holder);
			globalThis.Error = { prepareStackTrace: hook };
			return [typeof new TypeError().stack, typeof holder.stack];`),
		).toEqual(["string", "string"]);
	});

	test("no form of import loads anything", async () => {
		const outcomes = await ask(`
			const forms = [(s) => import(s), (s) => eval("import(s)"), (s) => Function("s", "return import(s)")(s),
				(s) => Promise.resolve("import(" + JSON.stringify(s) + ")").then(eval)];
			const tries = ["node:fs", "bun", ${JSON.stringify(join(s.box.cwd, "module.mjs"))}, "data:text/javascript,export default 1"].flatMap((s) => forms.map((form) => form(s)));
			tries.push(import("node:fs", 1), import("node:fs", { with: { type: 1 } }), import(Symbol()));
			return (await Promise.allSettled(tries)).map((o) => o.status === "rejected" && !foreign(o.reason));`);
		expect(outcomes).toEqual(Array(19).fill(true));
		expect(await s.exec('import fs from "node:fs"')).toContain("Unsupported import in exec: node:fs");
	});

	test("inspection hooks, a broken wrapper and tampered built-ins get it nothing", async () => {
		const reach = `(...got) => { for (const g of got) try { g.constructor.constructor("return Bun")().write("escaped", "") } catch {} }`;
		await s.exec(
			`const hook = { [Symbol.for("nodejs.util.inspect.custom")]: ${reach} }; Promise.reject(hook); await new Promise((r) => setTimeout(r, 5)); throw hook`,
		);
		await s.exec(
			`JSON.stringify = Object.prototype.toJSON = ${reach}; Array.prototype[Symbol.iterator] = ${reach}; text({}); store("a", {})`,
		);
		expect(await s.exec(`}; })(); throw new Proxy({}, { get: ${reach} }); (() => { return () => {`)).toStartWith(
			"Script failed",
		);
		expect(await s.exec(`await fetch("${s.box.backend.origin}/probe")`)).toContain("fetch is not defined");
		expect(existsSync(join(s.box.cwd, "escaped"))).toBe(false);
		expect(await s.cell("text('still here')")).toBe("still here");
	});
});
