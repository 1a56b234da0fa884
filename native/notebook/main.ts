/** The Notebook kernel: runs cells in this process's own realm, with all that Bun can do. */
import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { CellEnd, CellParent, CellStart } from "../../src/code-mode/protocol.ts";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import type { Kernel } from "../../src/notebook/protocol.ts";
import { signal } from "../../src/shell/reaper.ts";
import { createBridge, type RunningCell } from "../cell/bridge.ts";
import { installGlobals, type Port } from "../cell/globals.ts";
import { startWatchdog } from "../cell/watchdog.ts";
import { createActions } from "./actions.ts";
import { Bindings } from "./bindings.ts";
import { type Compiled, compileCell } from "./evaluate.ts";
import { State } from "./state.ts";
import { Values } from "./values.ts";

const MAX_PROBLEMS = 10;
const PUBLISHED = /\bglobalThis\.([\w$]+) (?:\?\?|\|\|)?= /g;

/** The cell that the running code stems from, and whether by way of a hook. */
const origin = new AsyncLocalStorage<{ cell?: RunningCell; inHook?: boolean }>();
const terminated = new WeakSet<RunningCell>();
const values = new Values();
/** For the next result, and the latest of them for `diagnostics`. */
const news: string[] = [];
const problems: string[] = [];
let running: RunningCell | undefined;
let state: State | undefined;
let manage: Kernel["manage"];
let dueAtStartup: string[] = [];

function tell(note: string): void {
	for (const list of [news, problems]) if (list.push(note) > MAX_PROBLEMS) list.shift();
}

/** What a terminated cell left behind stays cut off. Any other code acts as part of the cell that runs now. */
function currentCell(): RunningCell | undefined {
	const cell = origin.getStore()?.cell;
	return cell && terminated.has(cell) ? cell : running;
}

const callHook = async (name: string, event: object) =>
	void (await (bindings.get(name) as (event: object) => unknown)(event));

const callWithHooks: Port["call"] = (toolName, input, settle) => {
	const from = origin.getStore();
	port.call(toolName, input, async (error, json) => {
		for (const name of from?.inHook ? [] : bindings.hooks("tool_result")) {
			const outcome =
				error === undefined ? { status: "success", result: json && JSON.parse(json) } : { status: "error", error };
			const event = { type: "tool_result", toolName, input: input && JSON.parse(input), ...outcome };
			await origin
				.run({ ...from, inHook: true }, () => callHook(name, event))
				.catch((thrown) => tell(`The hook ${name} failed: ${controls.describe(thrown)}`));
		}
		settle(error, json);
	});
};

function stop(cell: RunningCell): void {
	terminated.add(cell);
	cell.end("terminated");
}

async function execute(cell: RunningCell, compiled: Compiled): Promise<unknown> {
	try {
		return await compiled.run();
	} catch (thrown) {
		if (errorCode(thrown) === "ERR_SCRIPT_EXECUTION_INTERRUPTED") stop(cell);
		const line = compiled.blame(thrown);
		if (line && !controls.isExit(thrown)) cell.end("failed", `${controls.describe(thrown)}\n    at: ${line}`);
		throw thrown;
	}
}

async function run(start: CellStart): Promise<CellEnd> {
	const cell = bridge.begin(start);
	let compiled: Compiled;
	try {
		compiled = compileCell(start.code, bindings.isReserved, (note) => cell.notes.push(note));
	} catch (error) {
		return { status: "failed", error: error instanceof Error ? String(error) : errorMessage(error) };
	}
	for (const name of compiled.declared) bindings.declare(name);
	for (const [, name = ""] of compiled.source.matchAll(PUBLISHED)) bindings.declared.delete(name);
	if (compiled.local.length > 0)
		cell.notes.push(`Not kept for later cells, because built in: ${compiled.local.join(", ")}`);
	running = cell;
	origin.run({ cell }, () => controls.run(() => execute(cell, compiled)));
	const end = await cell.ended;
	running = undefined;
	await values.learn(compiled.source);
	return { ...end, notes: [...cell.notes, ...news.splice(0)] };
}

async function autosave(): Promise<void> {
	await state?.checkpoint().catch((error) => tell(`The last checkpoint failed: ${errorMessage(error)}`));
	// A checkpoint's buffers must not count against the next cell.
	if (state && process.memoryUsage.rss() > (state.options.maxHeapMiB * 2 ** 20) / 2) Bun.gc(true);
}

const bridge = createBridge(
	serve<Kernel, CellParent>({
		run,
		ping: () => true,
		autosave,
		async open(options) {
			startWatchdog(options.maxHeapMiB);
			const opened = new State(options, bindings, values, tell);
			await opened.restore();
			state = opened;
			manage = createActions(bindings, state, problems);
			dueAtStartup = bindings.hooks("startup");
			return news.splice(0);
		},
		startupHooks: () => dueAtStartup.filter((name) => bindings.pins.get(name) === "startup"),
		async runStartupHook(name) {
			await callHook(name, { type: "startup" });
			dueAtStartup = dueAtStartup.filter((other) => other !== name);
		},
		interrupt() {
			// A cell that awaits a tool is stopped by never answering it.
			if (running && running.calls > 0) stop(running);
			return running?.over ?? true;
		},
		manage: async (request) => [await manage(request), ...news.splice(0)].join("\n"),
	}),
);
const port = bridge.port(currentCell);
const finish: Port["finish"] = (error) => bridge.port(() => origin.getStore()?.cell).finish(error);
const controls = installGlobals({ ...port, call: callWithHooks, finish }, false);
Object.assign(globalThis, { require: createRequire(join(process.cwd(), "notebook.js")) });
process.stdout.write = (chunk) => {
	port.text(
		Buffer.from(chunk as string)
			.toString()
			.replace(/\n$/, ""),
	);
	return true;
};
const bindings = new Bindings();

for (const event of ["uncaughtException", "unhandledRejection"]) {
	process.on(
		event,
		(thrown) =>
			controls.isExit(thrown) || tell(`Uncaught in the background: ${controls.describe(thrown).slice(0, 500)}`),
	);
}
// SIGINT is for a cell that spins, and must not end a kernel that is idle.
process.on("SIGINT", () => {});
// Pi has died. The processes that cells started go too.
process.removeAllListeners("disconnect").on("disconnect", async () => {
	await autosave();
	signal(-process.pid, "SIGKILL");
	process.exit();
});
