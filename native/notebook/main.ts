/** The Notebook kernel: runs cells in this process's own realm, with all that Bun can do. */
import { AsyncLocalStorage } from "node:async_hooks";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { CellEnd, CellParent, CellStart } from "../../src/code-mode/protocol.ts";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import { expireSessions } from "../../src/notebook/expiry.ts";
import type { Depth, Kernel, Unsaved } from "../../src/notebook/protocol.ts";
import { signal } from "../../src/shell/reaper.ts";
import { createBridge, type RunningCell } from "../cell/bridge.ts";
import { installGlobals, type Port } from "../cell/globals.ts";
import { startWatchdog } from "../cell/watchdog.ts";
import { createActions } from "./actions.ts";
import { Bindings } from "./bindings.ts";
import { type Compiled, compileCell, tidyStack } from "./evaluate.ts";
import { State } from "./state.ts";
import { Values } from "./values.ts";

const MAX_PROBLEMS = 10;
const EXPIRY_DELAY_MS = 500;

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
let suspects: string[] = [];
let dueAtStartup: string[] = [];

function tell(note: string): void {
	for (const list of [news, problems]) if (list.push(tidyStack(note, running?.start.id)) > MAX_PROBLEMS) list.shift();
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
		throw thrown;
	}
}

async function run(start: CellStart): Promise<CellEnd> {
	const cell = bridge.begin(start);
	let compiled: Compiled;
	try {
		compiled = compileCell(start.id, start.code, bindings.isReserved);
	} catch (error) {
		return { status: "failed", error: errorMessage(error) };
	}
	const { declared, published, local } = compiled;
	const fresh = declared.filter((name) => !bindings.has(name));
	for (const name of declared) bindings.declare(name);
	for (const name of published) bindings.publish(name);
	await values.learn(compiled);
	suspects = compiled.mayChange;
	running = cell;
	origin.run({ cell }, () => controls.run(() => execute(cell, compiled)));
	const { status, error } = await cell.ended;
	running = undefined;
	// Declarations that the cell never reached.
	if (status !== "completed") for (const name of fresh) if (bindings.get(name) === undefined) bindings.release(name);
	const builtIn = [...local, ...bindings.reclaim()];
	const notKept = builtIn.length > 0 ? [`Not kept for later cells, because built in: ${builtIn.join(", ")}`] : [];
	return { status, error: error && tidyStack(error, start.id), notes: [...notKept, ...news.splice(0)] };
}

async function autosave(depth: Depth): Promise<Unsaved> {
	try {
		await state?.checkpoint(depth);
		return state?.capturer.unsaved(suspects) ?? { names: [], urgent: false };
	} catch (error) {
		tell(`The last checkpoint failed: ${errorMessage(error)}`);
		return { names: bindings.names(), urgent: false };
	}
}

function write(chunk: string | Uint8Array, ...rest: unknown[]): boolean {
	port.text(Buffer.from(chunk).toString().replace(/\n$/, ""));
	for (const done of rest) if (typeof done === "function") process.nextTick(done);
	return true;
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
			// Later, so that it does not delay the first turn.
			setTimeout(() => expireSessions(dirname(options.places.session)).catch(() => {}), EXPIRY_DELAY_MS);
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
process.stdout.write = process.stderr.write = write;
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
	await autosave("full");
	signal(-process.pid, "SIGKILL");
	process.exit();
});
