/**
 * The Notebook kernel: runs cells in this process's own realm, with all that Bun can do. A cell's top-level names
 * become properties of `globalThis`, which is how they last and how checkpoints find them.
 *
 * - `syntax.ts`, `declarations.ts`, `evaluate.ts`: from a cell's source to a script
 * - `modules.ts`: `require` and `import`, which notice edited files
 * - `bindings.ts`: which names exist, and whether the session or the project owns each
 * - `values.ts`, `capture.ts`, `checkpoints.ts`: one value as bytes, all bindings as bytes, and those bytes on disk
 * - `instances.ts`: the classes of the objects inside a value
 * - `restore.ts`: saved bindings back into the globals
 * - `actions.ts`: the `notebook` tool
 */

import { AsyncLocalStorage } from "node:async_hooks";
import { rmSync } from "node:fs";
import type { CellEnd, CellParent, CellStart } from "../../src/code-mode/protocol.ts";
import { errorCode, errorMessage } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import { killKernelProcesses } from "../../src/notebook/kill.ts";
import { exportBinding } from "../../src/notebook/profiles.ts";
import type { CheckpointDepth, Kernel, Unsaved } from "../../src/notebook/protocol.ts";
import { createBridge, type RunningCell } from "../cell/bridge.ts";
import { installGlobals, type Port } from "../cell/globals.ts";
import { startWatchdog } from "../cell/watchdog.ts";
import { createActions } from "./actions.ts";
import { Bindings } from "./bindings.ts";
import { Checkpoints } from "./checkpoints.ts";
import { type CompiledCell, compileCell, tidyStack } from "./evaluate.ts";
import { forgetEditedModules, requireFresh, staleModulesNote } from "./modules.ts";
import { ValueCodec } from "./values.ts";

const MAX_PROBLEMS = 10;

/** The cell that started the running code, and whether that code is a hook. */
const origin = new AsyncLocalStorage<{ cell?: RunningCell; inHook?: boolean }>();
const terminated = new WeakSet<RunningCell>();
const values = new ValueCodec();
/** What the next result must tell the model. */
const pendingNotes: string[] = [];
/** The latest such notes, kept for the `diagnostics` action. */
const problems: string[] = [];
/** In base64, this still fits into one message from a sandboxed helper. */
const MAX_EXPORT_MIB = 128;

let running: RunningCell | undefined;
let checkpoints: Checkpoints | undefined;
let manage: Kernel["manage"];
/** The names whose objects the last cell seems to have changed in place. */
let possiblyChanged: string[] = [];
let temporaryFolder: string | undefined;
/** The startup hooks that have yet to run in this kernel. */
let dueAtStartup: string[] = [];

function report(note: string): void {
	for (const list of [pendingNotes, problems])
		if (list.push(tidyStack(note, running?.start.id)) > MAX_PROBLEMS) list.shift();
}

/**
 * The cell that output and tool calls count for. Callbacks of a terminated cell stay with it, so they have no effect.
 */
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
				.catch((thrown) => report(`The hook ${name} failed: ${controls.describe(thrown)}`));
		}
		settle(error, json);
	});
};

function stop(cell: RunningCell): void {
	terminated.add(cell);
	cell.end("terminated");
}

async function execute(cell: RunningCell, compiled: CompiledCell): Promise<unknown> {
	try {
		return await compiled.run();
	} catch (thrown) {
		if (errorCode(thrown) === "ERR_SCRIPT_EXECUTION_INTERRUPTED") stop(cell);
		throw thrown;
	}
}

async function run(start: CellStart): Promise<CellEnd> {
	const cell = bridge.begin(start);
	let compiled: CompiledCell;
	try {
		compiled = compileCell(start.id, start.code, bindings.isReserved);
	} catch (error) {
		return { status: "failed", error: errorMessage(error) };
	}
	const { declared, published, local } = compiled;
	const fresh = declared.filter((name) => !bindings.has(name));
	for (const name of declared) bindings.declare(name);
	for (const name of published) bindings.publish(name);
	await values.noteCell(compiled);
	forgetEditedModules("all");
	possiblyChanged = compiled.mayChange;
	running = cell;
	origin.run({ cell }, () => controls.run(() => execute(cell, compiled)));
	const { status, error } = await cell.ended;
	running = undefined;
	// A cell that stopped early leaves no binding for the declarations that it never reached.
	if (status !== "completed") for (const name of fresh) if (bindings.get(name) === undefined) bindings.release(name);
	const builtIn = [...local, ...bindings.restoreEssentials()];
	const notKept = builtIn.length > 0 ? [`Not kept for later cells, because built in: ${builtIn.join(", ")}`] : [];
	return {
		status,
		error: error && tidyStack(error, start.id),
		notes: [...notKept, ...staleModulesNote(), ...pendingNotes.splice(0)],
	};
}

async function autosave(depth: CheckpointDepth): Promise<Unsaved> {
	try {
		await checkpoints?.checkpoint(depth);
		return checkpoints?.capturer.unsaved(possiblyChanged) ?? { names: [], urgent: false };
	} catch (error) {
		report(`The last checkpoint failed: ${errorMessage(error)}`);
		return { names: bindings.names(), urgent: false };
	}
}

/** Takes the place of `process.stdout.write`, so that what a cell writes there becomes its output. */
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
			temporaryFolder = options.folders.temporary;
			startWatchdog(options.maxHeapMiB);
			const opened = new Checkpoints(options, bindings, values, report);
			await opened.restore();
			checkpoints = opened;
			manage = createActions(bindings, checkpoints, problems);
			dueAtStartup = bindings.hooks("startup");
			return pendingNotes.splice(0);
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
		exportProfile(name) {
			if (!checkpoints) throw new Error("The kernel has not opened its bindings yet.");
			const { bindings, summary } = checkpoints.captureProfile(name);
			if (bindings.reduce((sum, [, { size }]) => sum + size, 0) > MAX_EXPORT_MIB * 2 ** 20)
				throw new Error(`In the sandbox, a profile holds at most ${MAX_EXPORT_MIB} MiB. Release some bindings first.`);
			return { bindings: bindings.map(exportBinding), summary };
		},
		manage: async (request) => [await manage(request), ...pendingNotes.splice(0)].join("\n"),
	}),
);
const port = bridge.port(currentCell);
const finish: Port["finish"] = (error) => bridge.port(() => origin.getStore()?.cell).finish(error);
const controls = installGlobals({ ...port, call: callWithHooks, finish }, false);
Object.assign(globalThis, { require: requireFresh });
process.stdout.write = process.stderr.write = write;
const bindings = new Bindings();

for (const event of ["uncaughtException", "unhandledRejection"]) {
	process.on(
		event,
		(thrown) =>
			controls.isExit(thrown) || report(`Uncaught in the background: ${controls.describe(thrown).slice(0, 500)}`),
	);
}
// SIGINT is for a cell that spins, and must not end a kernel that is idle.
process.on("SIGINT", () => {});
// Pi has died. The programs that cells started end with the kernel.
process.removeAllListeners("disconnect").on("disconnect", async () => {
	try {
		// A checkpoint that was under way can write a temporary folder again after Pi's side has removed it.
		await autosave(temporaryFolder ? "quick" : "full");
		if (temporaryFolder) rmSync(temporaryFolder, { recursive: true, force: true });
	} finally {
		killKernelProcesses(process.pid);
	}
});
