/** The helper's side of a running cell, shared by Code Mode and the Notebook kernel. */

import {
	type CallOutcome,
	type CellEnd,
	type CellParent,
	type CellStart,
	LONGEST_TIMER_MS,
	type Part,
	STORE_LIMIT_MIB,
} from "../../src/code-mode/protocol.ts";
import { errorMessage } from "../../src/common/errors.ts";
import type { Peer } from "../../src/helper/channel.ts";
import { clean } from "../../src/shell/clean.ts";
import { formatResult } from "../../src/shell/result.ts";
import type { Port } from "./globals.ts";

/** Characters kept of one text: several times the largest output budget. */
const TEXT_LIMIT = 2 << 20;
/** The first parts go out at once, so that they survive an endless loop. A flood goes out in batches. */
const EAGER_PARTS = 100;
const BATCH_PARTS = 1000;
const CALL_LIMIT = 1000;

function clip(text: string): Part {
	if (text.length <= TEXT_LIMIT) return { text };
	const kept = text.slice(0, TEXT_LIMIT / 2) + text.slice(-TEXT_LIMIT / 2);
	return { text: kept, omitted: Buffer.byteLength(text) - Buffer.byteLength(kept) };
}

/** The text for a command's result that a cell prints: JSON, or with `plain` the shell tool's own format. */
function showCommand(json: string, plain: boolean | undefined): string {
	const result = JSON.parse(json);
	if (typeof result?.output !== "string" || typeof result.chunk_id !== "string") return json;
	result.output = clean(result.output);
	return plain ? formatResult(result) : JSON.stringify(result);
}

export class RunningCell {
	readonly ended: Promise<CellEnd>;
	/** Tool calls that have no answer yet. */
	calls = 0;
	over = false;

	readonly start: CellStart;
	readonly #parent: Peer<CellParent>;
	readonly #end = Promise.withResolvers<CellEnd>();
	readonly #timers = new Set<number>();
	#printed = 0;
	#batch: Part[] = [];

	constructor(parent: Peer<CellParent>, start: CellStart) {
		this.#parent = parent;
		this.start = start;
		this.ended = this.#end.promise;
	}

	print(part: Part): void {
		if (this.over) return;
		const waiting = this.#batch.push(part);
		if (++this.#printed <= EAGER_PARTS || waiting >= BATCH_PARTS) this.#flush();
		else if (waiting === 1) setImmediate(() => this.#flush());
	}

	#flush(): void {
		if (this.#batch.length > 0) this.#parent.notify("print", this.start.id, this.#batch.splice(0));
	}

	/** Never settles once the cell is over, so the code that awaits it never runs on. */
	call(name: string, input: string | undefined): Promise<CallOutcome> {
		return new Promise((resolve) => {
			if (this.over) return;
			if (this.calls >= CALL_LIMIT) return resolve({ error: `A cell can have ${CALL_LIMIT} tool calls open at once.` });
			this.calls++;
			void this.#parent
				.call("call", this.start.id, name, input ?? null)
				.catch((error) => ({ error: errorMessage(error) }))
				.then((outcome) => {
					this.calls--;
					if (!this.over) resolve(outcome);
				});
		});
	}

	setTimer(fire: () => void, ms: number): number {
		if (this.over) return 0;
		const id: number = Number(setTimeout(() => this.#timers.delete(id) && fire(), Math.min(ms, LONGEST_TIMER_MS)));
		this.#timers.add(id);
		return id;
	}

	clearTimer(id: number): void {
		if (this.#timers.delete(id)) clearTimeout(id);
	}

	yield(): void {
		this.#flush();
		if (!this.over) this.#parent.notify("yield", this.start.id);
	}

	end(status: CellEnd["status"], error?: string): void {
		if (this.over) return;
		this.#flush();
		this.over = true;
		for (const id of this.#timers) this.clearTimer(id);
		// After the microtasks, so that a cell that leaves an endless chain of them behind still counts as running.
		setImmediate(() => this.#end.resolve({ status, error }));
	}
}

export function createBridge(parent: Peer<CellParent>) {
	const stored = new Map<string, string>();
	let storedSize = 0;
	let catalog = "[]";
	let names: string[] = [];

	const sizeOf = (key: string, json: string | null | undefined) => (json ? key.length + json.length : 0);
	function put(key: string, json: string | null): void {
		storedSize += sizeOf(key, json) - sizeOf(key, stored.get(key));
		if (json === null) stored.delete(key);
		else stored.set(key, json);
	}

	/** An MCP server with no tools yet may still connect, and Pi can say why its tool is missing. */
	function callable(name: string): boolean {
		const server = /^mcp__.*?__|^mcp__/.exec(name)?.[0];
		return server && !names.some((known) => known.startsWith(server)) ? true : names.includes(name);
	}

	return {
		begin(start: CellStart): RunningCell {
			for (const [key, json] of start.stored) put(key, json);
			if (start.catalog) {
				catalog = start.catalog;
				names = JSON.parse(catalog).map(({ name }: { name: string }) => name);
			}
			return new RunningCell(parent, start);
		},

		/** A port to whichever cell `current` names. Without one, output is dropped and tools refuse. */
		port(current: () => RunningCell | undefined): Port {
			return {
				text: (text, notifies) => current()?.print({ ...clip(text), notifies }),
				image: (image) => current()?.print({ image }),
				call(name, input, settle) {
					const outcome = current()?.call(name, input) ?? { error: "Tools can be called only from a running cell." };
					void Promise.resolve<CallOutcome>(outcome).then((got) =>
						got.error === undefined ? settle(undefined, got.json) : settle(got.error),
					);
				},
				store(key, json) {
					if (current()?.over) return undefined;
					if (storedSize + sizeOf(key, json) - sizeOf(key, stored.get(key)) > STORE_LIMIT_MIB << 20) {
						return `store() holds ${STORE_LIMIT_MIB} MiB in all. Write larger data to a file.`;
					}
					put(key, json ?? null);
					parent.notify("store", [key, json ?? null]);
					return undefined;
				},
				load: (key) => stored.get(key),
				names: () => JSON.stringify(names),
				callable: (name) => (current() ? callable(name) : name !== "then" && name !== "toJSON"),
				catalog: () => catalog,
				showCommand: (json) => showCommand(json, current()?.start.plainCommandOutput),
				yield: () => current()?.yield(),
				finish: (error) => current()?.end(error === undefined ? "completed" : "failed", error),
				setTimer: (fire, ms) => current()?.setTimer(fire, ms) ?? 0,
				clearTimer: (id) => current()?.clearTimer(id),
			};
		},
	};
}

/** A syntax error that shows its place. `line` and `column` count from 1. */
export function pointAt(message: string, code: string, line: number, column = 0): string {
	const lines = code.split("\n");
	const at = Math.min(Math.max(line, 1), lines.length);
	const from = Math.max(0, column - 100);
	const source = lines[at - 1]?.slice(from, from + 200);
	const caret = column > 0 && at === line ? `\n${" ".repeat(column - from - 1)}^` : "";
	const hint = code.includes("*** Begin Patch")
		? "\nSend the patch alone as the input of exec: it needs no quoting there."
		: "";
	return `SyntaxError: ${message}\n    at exec_main.mjs:${at}\n${source}${caret}${hint}`;
}
