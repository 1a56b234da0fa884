/** The helper processes that run cells. Each runs one cell at a time. */
import { explainError } from "../common/errors.ts";
import type { Methods } from "../helper/channel.ts";
import type { Helper, HelperName, HelperOptions } from "../helper/start.ts";
import type { Place } from "../sandbox/place.ts";
import type { CallOutcome, CellEnd, CellHelper, CellParent, CellStart, Part } from "./protocol.ts";
import type { Store } from "./store.ts";

export interface CellJob extends Omit<CellStart, "stored" | "catalog" | "plainCommandOutput"> {
	catalog: string;
	/** Terminates the cell. */
	signal: AbortSignal;
	print(parts: Part[]): void;
	call(name: string, input: unknown): Promise<CallOutcome>;
	yield(): void;
}

/** Code Mode's isolated realms, or the Notebook kernel. */
export interface Engine {
	run(job: CellJob): Promise<CellEnd>;
}

/** One helper process. */
export interface Runner<Remote> {
	helper: Helper<Remote & CellHelper>;
	readonly alive: boolean;
	/** Rejects if the process ends first. */
	run(job: CellJob, plainCommandOutput?: boolean): Promise<CellEnd>;
	kill(): void;
}

/** With a `place`, the helper runs inside the sandbox, where it may also write the `writable` folders. */
export interface HelperPlacement {
	cwd?: string;
	place?: Place;
	writable?: string[];
}

/** Starts one of this session's helpers. Throws when it cannot be started. */
export type StartHelper = <Remote, Own extends Methods<Own> = object>(
	name: HelperName,
	options?: HelperOptions<Own> & HelperPlacement,
) => Helper<Remote>;

/** What all the runners of a session share. */
export interface RunnerOptions {
	startHelper: StartHelper;
	/** Undefined while the sandbox is off. Rejects when it cannot start, and then nothing may run. */
	enterSandbox(): Promise<Place | undefined>;
	store: Store;
	/** Called when a helper was not found, or ended before it could answer. */
	onUnavailable(cause: string): void;
}

function startOrReport<Remote>(
	options: RunnerOptions,
	name: HelperName,
	helperOptions: HelperOptions<CellParent> & HelperPlacement,
) {
	try {
		return options.startHelper<Remote, CellParent>(name, helperOptions);
	} catch (error) {
		options.onUnavailable(explainError(error));
		throw error;
	}
}

export function startRunner<Remote = object>(
	options: RunnerOptions,
	name: "cell" | "notebook",
	placement?: HelperPlacement,
): Runner<Remote> {
	const { store } = options;
	let killed = false;
	let current: CellJob | undefined;
	let alive = true;
	let sent = { catalog: "", version: 0 };
	const job = (id: number) => (current?.id === id ? current : undefined);
	const handlers: CellParent = {
		print: (id, parts) => job(id)?.print(parts),
		yield: (id) => job(id)?.yield(),
		store(change) {
			const upToDate = sent.version === store.version;
			store.put(change);
			// The helper has this value already, so its next cell need not bring it.
			if (upToDate) sent.version = store.version;
		},
		call: async (id, tool, input) =>
			job(id)?.call(tool, input === null ? undefined : JSON.parse(input)) ?? { error: "The cell has ended." },
	};
	const helper = startOrReport<Remote & CellHelper>(options, name, { ...placement, handlers });
	const cells = helper as Helper<CellHelper>;
	cells.call("ping").catch((error) => killed || options.onUnavailable(explainError(error)));
	const died = () => {
		alive = false;
	};
	helper.process.on("exit", died).on("error", died);

	return {
		helper,
		get alive() {
			return alive;
		},
		run(next, plainCommandOutput) {
			const { id, code, catalog } = next;
			const changes = { stored: store.since(sent.version), catalog: catalog === sent.catalog ? undefined : catalog };
			sent = { catalog, version: store.version };
			current = next;
			return cells.call("run", { id, code, plainCommandOutput, ...changes });
		},
		kill() {
			killed = true;
			died();
			helper.process.kill("SIGKILL");
		},
	};
}

/** Gives each live cell a process of its own, so that a crash or an endless loop costs that cell only. */
export function createIsolates(options: RunnerOptions) {
	let spare: Runner<object> | undefined;
	let closed = false;
	let busy = 0;

	function take(): Runner<object> {
		const runner = spare?.alive ? spare : startRunner(options, "cell");
		spare = undefined;
		return runner;
	}

	return {
		/** Starts a process for the next cell ahead of time. */
		warm(): void {
			try {
				if (!closed && busy === 0) spare = take();
			} catch {
				// `onUnavailable` has reported it.
			}
		},
		async run(job: CellJob): Promise<CellEnd> {
			const runner = take();
			job.signal.addEventListener("abort", runner.kill);
			busy++;
			try {
				return await runner.run(job);
			} finally {
				busy--;
				job.signal.removeEventListener("abort", runner.kill);
				if (spare?.alive || closed) runner.kill();
				else spare = runner;
			}
		},
		stopSpare: (): void => spare?.kill(),
		close(): void {
			closed = true;
			spare?.kill();
		},
	};
}
