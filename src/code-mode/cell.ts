/**
 * Code Mode: the model writes JavaScript, a *cell*, that calls its other tools.
 *
 * `exec` parses the source and starts a `Cell` in a helper process. The cell runs by itself, while `exec` watches it
 * until it ends or its time is up. In that case the cell *yields*: the model gets the output so far, and `wait` watches
 * again. A cell's tool calls come back to Pi's process and run through Pi like any other. The helper's side is in
 * `native/cell`, and the wiring to Pi in `extension/code-mode`.
 *
 * - `declarations.ts`, `source.ts`: the two tools, and the input of `exec`
 * - `output.ts`, `images.ts`, `notify.ts`, `result.ts`: what a cell prints, and the result that is made of it
 * - `runner.ts`, `protocol.ts`, `store.ts`: the helper processes, the calls to them, and the values of `store()`
 * - `cell-tool.ts`, `tool-sources.ts`, `tool-set.ts`, `signature.ts`: the members of `tools`
 * - `nested-calls.ts`, `stored-calls.ts`: running one cell's tool calls, and what the session keeps of them
 * - `inventory.ts`: telling the model which tools there are
 * - `custom-files.ts`, `custom-tools.ts`, `custom-run.ts`: finding, reading and running TOML tools
 * - `entries.ts`: what a session stores
 */
import { explainError } from "../common/errors.ts";
import { plural } from "../common/text.ts";
import { within } from "../common/values.ts";
import { CellOutput } from "./output.ts";
import { type CallOutcome, type CellEnd, LONGEST_TIMER_MS } from "./protocol.ts";
import type { CellJob, Engine } from "./runner.ts";

/** The `exec` or `wait` call through which a cell's tool calls reach Pi. */
export interface Watcher {
	call(name: string, input: unknown, signal: AbortSignal): Promise<CallOutcome>;
	/** Whether the cell must not yield now, as during a blocking call. Asked again whenever a call ends. */
	blocksYield(): boolean;
}

/** What one `exec` or `wait` call saw of the cell. */
export interface Watched {
	output: CellOutput;
	/** Unset while the cell runs on. */
	end?: CellEnd;
}

/**
 * Pi records a nested call only under an `exec` or `wait` that is still open. So after a yield, a cell's tool calls are
 * held this long for the next `wait`. If none comes, they run in the background.
 */
const NEXT_WATCHER_MS = 1000;
/** How long a cell that has ended waits for its cancelled tool calls. */
const CANCEL_MS = 2000;

export class Cell {
	readonly id: number;
	readonly ended: Promise<void>;
	end: CellEnd | undefined;

	readonly #stop = new AbortController();
	readonly #calls = new Map<AbortController, Promise<unknown>>();
	#output = new CellOutput();
	#watcher: Watcher;
	/** Set while `exec` or `wait` is watching. */
	#deliver: ((watched: Watched) => void) | undefined;
	#yieldWanted = false;
	#nextWatcher: { arrived(): void; grace: Promise<void> } | undefined;

	constructor(engine: Engine, job: Omit<CellJob, "signal" | "print" | "call" | "yield">, watcher: Watcher) {
		this.id = job.id;
		this.#watcher = watcher;
		this.ended = engine
			.run({
				...job,
				signal: this.#stop.signal,
				print: (parts) => {
					for (const part of parts) this.#output.add(part);
				},
				call: (name, input) => this.#call(name, input),
				yield: () => this.requestYield(),
			})
			.catch((error): CellEnd => {
				return this.#stop.signal.aborted ? { status: "terminated" } : { status: "failed", error: explainError(error) };
			})
			.then((end) => this.#finish(end));
	}

	readonly terminate = (): void => {
		this.#stop.abort();
		for (const call of this.#calls.keys()) call.abort();
	};

	/** What the cell has printed and no watcher has taken, then its error. It stays there for the next watcher. */
	peek(maxTokens: number): string {
		return [this.#output.text(maxTokens), ...this.#output.notifications, this.end?.error].filter(Boolean).join("\n");
	}

	/** Resolves to the new output once the cell ends or yields, or `yieldMs` have passed. */
	async watch(watcher: Watcher, yieldMs: number): Promise<Watched> {
		if (this.#deliver) throw new Error(`exec cell ${this.id} is already being waited for`);
		const { promise, resolve } = Promise.withResolvers<Watched>();
		this.#deliver = resolve;
		this.#watcher = watcher;
		this.#nextWatcher?.arrived();
		const timer = setTimeout(() => this.requestYield(), Math.min(yieldMs, LONGEST_TIMER_MS));
		this.#deliverIfDue();
		return promise.finally(() => clearTimeout(timer));
	}

	/** Synchronous, so that what a cell prints after `yield_control` belongs to the next result. */
	#deliverIfDue(): void {
		if (!this.#deliver) return;
		if (!this.end) {
			if (!this.#yieldWanted || this.#stop.signal.aborted || this.#watcher.blocksYield()) return;
			const { promise, resolve } = Promise.withResolvers<void>();
			this.#nextWatcher = { arrived: resolve, grace: within(NEXT_WATCHER_MS, promise) };
		}
		this.#deliver({ output: this.#output, end: this.end });
		this.#deliver = undefined;
		this.#yieldWanted = false;
		this.#output = new CellOutput();
	}

	/** Ends the current watch as soon as nothing blocks that. The cell runs on. */
	requestYield(): void {
		this.#yieldWanted = true;
		this.#deliverIfDue();
	}

	async #call(name: string, input: unknown): Promise<CallOutcome> {
		const control = new AbortController();
		const start = async () =>
			control.signal.aborted || this.#stop.signal.aborted
				? { error: "The cell has ended." }
				: this.#watcher.call(name, input, control.signal);
		// While a watcher is there the call starts synchronously, so that it can block a yield that comes right after it.
		const outcome = this.#deliver || !this.#nextWatcher ? start() : this.#nextWatcher.grace.then(start);
		this.#calls.set(control, outcome);
		return outcome.finally(() => {
			this.#calls.delete(control);
			this.#deliverIfDue();
		});
	}

	async #finish(end: CellEnd): Promise<void> {
		const open = this.#calls.size;
		if (open > 0) {
			for (const call of this.#calls.keys()) call.abort();
			this.#nextWatcher?.arrived();
			await within(CANCEL_MS, Promise.allSettled(this.#calls.values()));
		}
		const cancelled =
			open > 0 && end.status !== "terminated" ? [`Cancelled ${plural(open, "unfinished tool call")}.`] : [];
		this.end = { ...end, notes: [...(end.notes ?? []), ...cancelled] };
		this.#deliverIfDue();
	}
}
