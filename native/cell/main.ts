/**
 * The `cell` helper: runs Code Mode cells, one at a time, each in a fresh realm whose only way out is `tools`.
 *
 * - `globals.ts`: what a cell can call, such as `text` and `tools`
 * - `bridge.ts`: carries those calls to Pi
 * - `watchdog.ts`: the memory limit
 * - `commands.ts`: a separate helper, for TOML tools
 */
import { constants, createContext, Script } from "node:vm";
import {
	CELL_MEMORY_MIB,
	type CellEnd,
	type CellHelper,
	type CellParent,
	type CellStart,
} from "../../src/code-mode/protocol.ts";
import { errorMessage } from "../../src/common/errors.ts";
import { serve } from "../../src/helper/serve.ts";
import { createBridge, pointAt, type RunningCell } from "./bridge.ts";
import { installGlobals } from "./globals.ts";
import { startWatchdog } from "./watchdog.ts";

/** The built-ins that a cell keeps. The rest can reach another realm, or run after the cell has ended. */
const BUILT_INS = `undefined NaN Infinity isNaN isFinite escape unescape decodeURI decodeURIComponent encodeURI
	encodeURIComponent parseInt parseFloat Object Function Array String Number Boolean BigInt Symbol Date RegExp Promise
	Proxy Reflect JSON Math Intl Temporal Iterator Map Set WeakMap WeakSet WeakRef Error EvalError RangeError
	ReferenceError SyntaxError TypeError URIError AggregateError SuppressedError DisposableStack AsyncDisposableStack
	ArrayBuffer DataView Int8Array Int16Array Int32Array Uint8Array Uint8ClampedArray Uint16Array Uint32Array Float16Array
	Float32Array Float64Array BigInt64Array BigUint64Array`.split(/\s+/);
const NO_IMPORTS = "A cell cannot import modules. Reach files, processes and the network through tools.";

const MAX_UNHANDLED = 10;
/** The next realm is made this long after a cell ends, so that it does not delay the cell's result. */
const PREPARE_MS = 5;

/** The running cell's failures that nothing has awaited, such as a patch that it would otherwise take for applied. */
let rejections: { add(promise: unknown, reason: unknown): void; delete(promise: unknown): void } | undefined;

/** Evaluated inside the new realm. */
function removeGlobals(keep: string[]): void {
	for (const name of Reflect.ownKeys(globalThis))
		if (!keep.includes(name as string)) Reflect.deleteProperty(globalThis, name);
	// Bun would hand this hook an array of call sites that belongs to the helper's realm.
	Object.defineProperty(Error, "prepareStackTrace", { value: undefined });
}

const noImports = {
	importModuleDynamically(): never {
		// A primitive, because an error object would belong to the helper's realm.
		throw NO_IMPORTS;
	},
};
const kept = JSON.stringify([...BUILT_INS, "eval", "globalThis"]);
const bootstrap = new Script(`"use strict"; (${removeGlobals})(${kept}); (${installGlobals})`, noImports);

/** What precedes the code. It shares the first line, so that line numbers are the model's own. */
function preamble(code: string): string {
	// Looking a global up is slow in such a realm, so the built-ins that the cell names are bound lexically.
	const bound = BUILT_INS.filter((name) => code.includes(name));
	return `"use strict"; (() => { const { ${bound} } = globalThis; return async function () {`;
}

function explainSyntax(error: unknown, code: string, indent: number): string {
	const { line = 0, stack = "" } = error as { line?: number; stack?: string };
	const rest = code.split("\n").slice(line - 1);
	const module = /^\s*import\b[^"'(]*["']([^"']*)/.exec(rest.join("\n"))?.[1];
	const column = (stack.split("\n")[2]?.indexOf("^") ?? -1) + 1 - (line === 1 ? indent : 0);
	return pointAt(
		module ? `Unsupported import in exec: ${module}. ${NO_IMPORTS}` : errorMessage(error),
		code,
		line,
		column,
	);
}

function createRealm() {
	const realm = createContext(constants.DONT_CONTEXTIFY, noImports);
	const install: typeof installGlobals = bootstrap.runInContext(realm);
	const slot: { cell?: RunningCell } = {};
	const port = bridge.port(() => slot.cell);
	return { realm, slot, controls: install(port, true) };
}

/** The next cell's realm, made while the model thinks. */
let spareRealm: ReturnType<typeof createRealm> | undefined;

function prepareRealm(): void {
	spareRealm ??= createRealm();
}

async function run(start: CellStart): Promise<CellEnd> {
	const cell = bridge.begin(start);
	const opening = preamble(start.code);
	let script: Script;
	try {
		script = new Script(`${opening}${start.code}\n}; })()`, { ...noImports, filename: "exec_main.mjs" });
	} catch (error) {
		return { status: "failed", error: explainSyntax(error, start.code, opening.length) };
	}
	const { realm, controls, slot } = spareRealm ?? createRealm();
	spareRealm = undefined;
	slot.cell = cell;
	const unhandled = new Map<unknown, string>();
	rejections = {
		add(promise, reason) {
			if (unhandled.size < MAX_UNHANDLED && !controls.isExit(reason)) unhandled.set(promise, controls.describe(reason));
		},
		delete: (promise) => unhandled.delete(promise),
	};
	try {
		controls.run(script.runInContext(realm));
	} catch {
		cell.end("failed", "SyntaxError: the cell closes a brace that it did not open.");
	}
	const { status, error } = await cell.ended;
	rejections = undefined;
	setTimeout(prepareRealm, PREPARE_MS);
	// One cell's garbage must not count against the next one's limit.
	if (process.memoryUsage.rss() > (CELL_MEMORY_MIB << 20) / 4) Bun.gc(true);
	const located = (text: string) =>
		text.replace(/(?<=exec_main\.mjs:1:)\d+/g, (column) => `${+column - opening.length}`);
	const notes = [...unhandled.values()].map((why) => `Uncaught in the background: ${located(why).slice(0, 500)}`);
	return { status, error: error && located(error), notes };
}

const bridge = createBridge(serve<CellHelper, CellParent>({ run, ping: () => true }));
startWatchdog(CELL_MEMORY_MIB);
prepareRealm();
// The default would print the value, which hands the helper's objects to its inspection hooks.
process.on("unhandledRejection", (reason, promise) => rejections?.add(promise, reason));
process.on("rejectionHandled", (promise) => rejections?.delete(promise));
// A second defence: if an object of the helper's realm ever reaches a cell, it must not lead to a function constructor.
for (const sample of [() => {}, async () => {}, function* () {}, async function* () {}]) {
	Object.defineProperty(Object.getPrototypeOf(sample), "constructor", { value: undefined });
}
