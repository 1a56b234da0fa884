/** A helper process that runs one cell at a time. */
import { explainError } from "../common/errors.ts";
import { type Helper, type HelperCommand, startHelper } from "../helper/start.ts";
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

export interface Runner<Remote> {
	helper: Helper<Remote & CellHelper>;
	readonly alive: boolean;
	/** Rejects if the process ends first. */
	run(job: CellJob, plainCommandOutput?: boolean): Promise<CellEnd>;
	kill(): void;
}

/** What every helper of a session is started with. */
export interface Workshop {
	helperCommand(): HelperCommand;
	store: Store;
	/** A helper was not found, or ended before it could answer. */
	unavailable(cause: string): void;
}

function locate({ helperCommand, unavailable }: Workshop): HelperCommand {
	try {
		return helperCommand();
	} catch (error) {
		unavailable(explainError(error));
		throw error;
	}
}

export function startRunner<Remote = object>(
	workshop: Workshop,
	name: "cell" | "notebook",
	cwd?: string,
): Runner<Remote> {
	const { store } = workshop;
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
			// Its own change need not come back with its next cell.
			if (upToDate) sent.version = store.version;
		},
		call: async (id, tool, input) =>
			job(id)?.call(tool, input === null ? undefined : JSON.parse(input)) ?? { error: "The cell has ended." },
	};
	const helper = startHelper<Remote & CellHelper, CellParent>(locate(workshop), name, { cwd, handlers });
	const cells = helper as Helper<CellHelper>;
	cells.call("ping").catch((error) => killed || workshop.unavailable(explainError(error)));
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
			const news = { stored: store.since(sent.version), catalog: catalog === sent.catalog ? undefined : catalog };
			sent = { catalog, version: store.version };
			current = next;
			return cells.call("run", { id, code, plainCommandOutput, ...news });
		},
		kill() {
			killed = true;
			died();
			helper.process.kill("SIGKILL");
		},
	};
}

/** Gives each live cell a process of its own, so that a crash or an endless loop costs that cell only. */
export function createIsolates(workshop: Workshop) {
	let spare: Runner<object> | undefined;
	let closed = false;
	let busy = 0;

	function take(): Runner<object> {
		const runner = spare?.alive ? spare : startRunner(workshop, "cell");
		spare = undefined;
		return runner;
	}

	return {
		warm(): void {
			try {
				if (!closed && busy === 0) spare = take();
			} catch {
				// The workshop has been told.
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
		cool: (): void => spare?.kill(),
		close(): void {
			closed = true;
			spare?.kill();
		},
	};
}
