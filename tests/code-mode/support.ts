import { afterAll, beforeAll } from "bun:test";
import { join } from "node:path";
import { messages, ROOT, sandbox } from "../support/index.ts";

export const CODE = { executionMode: "code" };
export const NOTEBOOK = { executionMode: "notebook" };
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** The path of a public module, quoted for an extension's source. */
export const api = (name) => JSON.stringify(join(ROOT, "src/api", `${name}.ts`));

/** A completed cell's output. Any other result is an error. */
export function printed(result) {
	const header = /^Script completed\nWall time \d+\.\d seconds\nOutput:\n/.exec(result);
	if (!header) throw new Error(`The cell did not complete:\n${result}`);
	return result.slice(header[0].length);
}

export const cell = async (pi, code) => printed(await pi.tool("exec", code));
export const cellId = (result) => /^Script running with cell ID (\d+)\n/.exec(result)[1];

/** The developer messages about tools, and about the Notebook, in a request. */
export const inventories = (request) =>
	messages(request, "developer").filter((text) => /^(Added to|Changed in|Removed from) tools/.test(text));
export const statuses = (request) => messages(request, "developer").filter((text) => /^Notebook: \d/m.test(text));

/** One Pi for all the cases of a `describe`. */
export function sharedPi(options, args = []) {
	const shared = {
		box: undefined,
		pi: undefined,
		exec: (code) => shared.pi.tool("exec", code),
		cell: (code) => cell(shared.pi, code),
	};
	beforeAll(async () => {
		shared.box = await sandbox(options);
		shared.pi = await shared.box.rpc(args);
	}, 120_000);
	afterAll(() => shared.box[Symbol.asyncDispose](), 120_000);
	return shared;
}

export function isAlive(pid) {
	const state = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)]).stdout.toString();
	return state.trim() !== "" && !state.includes("Z");
}

/** The process ids of one Pi's helpers. */
export function helpersOf(pi, name) {
	const rows = Bun.spawnSync(["ps", "-axww", "-o", "pid=,ppid=,args="]).stdout.toString().split("\n");
	return rows.flatMap((row) => {
		const [pid, parent] = row.trim().split(/\s+/).map(Number);
		return parent === pi.process.pid && row.endsWith(`--helper ${name}`) ? pid : [];
	});
}
