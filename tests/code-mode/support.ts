import { afterAll, beforeAll } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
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

/** Every process that is not a zombie. Linux needs no `ps` for this. */
function processes() {
	if (process.platform !== "linux") {
		const rows = Bun.spawnSync(["ps", "-axww", "-o", "pid=,ppid=,stat=,args="]).stdout.toString().split("\n");
		return rows.flatMap((row) => {
			const [pid, parent, state = "Z", ...args] = row.trim().split(/\s+/);
			return state.includes("Z") ? [] : { pid: Number(pid), parent: Number(parent), args: args.join(" ") };
		});
	}
	return readdirSync("/proc").flatMap((pid) => {
		try {
			const [state, parent] = readFileSync(`/proc/${pid}/stat`, "latin1").split(") ").at(-1).split(" ");
			const args = readFileSync(`/proc/${pid}/cmdline`, "latin1").replaceAll("\0", " ").trim();
			return state === "Z" ? [] : { pid: Number(pid), parent: Number(parent), args };
		} catch {
			return [];
		}
	});
}

export const isAlive = (pid) => processes().some((running) => running.pid === Number(pid));

/** The process ids of one Pi's helpers. */
export function helpersOf(pi, name) {
	return processes().flatMap(({ pid, parent, args }) =>
		parent === pi.process.pid && args.endsWith(`--helper ${name}`) ? pid : [],
	);
}
