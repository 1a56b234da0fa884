/** One cell's life as Pi sees it: it runs by itself, and `exec` and `wait` watch it for a while each. */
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
	holds(): boolean;
}

export interface Watched {
	output: CellOutput;
	/** Unset while the cell runs on. */
	end?: CellEnd;
}

/**
 * Pi records a nested call only under an `exec` or `wait` that is still open. After a yield, calls give the next one
 * this long to come, then go on in the background.
 */
const NEXT_WATCHER_MS = 1000;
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
				yield: () => this.#wantYield(),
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

	/** Resolves to the new output once the cell ends or yields, or `yieldMs` have passed. */
	async watch(watcher: Watcher, yieldMs: number): Promise<Watched> {
		if (this.#deliver) throw new Error(`exec cell ${this.id} is already being waited for`);
		const { promise, resolve } = Promise.withResolvers<Watched>();
		this.#deliver = resolve;
		this.#watcher = watcher;
		this.#nextWatcher?.arrived();
		const timer = setTimeout(() => this.#wantYield(), Math.min(yieldMs, LONGEST_TIMER_MS));
		this.#deliverIfDue();
		return promise.finally(() => clearTimeout(timer));
	}

	/** Synchronous, so that what a cell prints after `yield_control` belongs to the next result. */
	#deliverIfDue(): void {
		if (!this.#deliver) return;
		if (!this.end) {
			if (!this.#yieldWanted || this.#stop.signal.aborted || this.#watcher.holds()) return;
			const { promise, resolve } = Promise.withResolvers<void>();
			this.#nextWatcher = { arrived: resolve, grace: within(NEXT_WATCHER_MS, promise) };
		}
		this.#deliver({ output: this.#output, end: this.end });
		this.#deliver = undefined;
		this.#yieldWanted = false;
		this.#output = new CellOutput();
	}

	#wantYield(): void {
		this.#yieldWanted = true;
		this.#deliverIfDue();
	}

	async #call(name: string, input: unknown): Promise<CallOutcome> {
		const control = new AbortController();
		const start = async () =>
			control.signal.aborted || this.#stop.signal.aborted
				? { error: "The cell has ended." }
				: this.#watcher.call(name, input, control.signal);
		// At once while watched, so that a blocking call holds back a yield that follows it.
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
