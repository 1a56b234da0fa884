/** A helper process that runs one cell at a time. */
import { type Helper, type HelperCommand, type HelperOptions, startHelper } from "../helper/start.ts";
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

export function startRunner<Remote = object>(
	command: HelperCommand,
	name: "cell" | "notebook",
	store: Store,
	options: Omit<HelperOptions<never>, "handlers"> = {},
): Runner<Remote> {
	let current: CellJob | undefined;
	let alive = true;
	let sent = { catalog: "", version: 0 };
	const job = (id: number) => (current?.id === id ? current : undefined);
	const handlers: CellParent = {
		print: (id, parts) => job(id)?.print(parts),
		yield: (id) => job(id)?.yield(),
		store: (change) => store.put(change),
		call: async (id, tool, input) =>
			job(id)?.call(tool, input === null ? undefined : JSON.parse(input)) ?? { error: "The cell has ended." },
	};
	const helper = startHelper<Remote & CellHelper, CellParent>(command, name, { ...options, handlers });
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
			return (helper as Helper<CellHelper>).call("run", { id, code, plainCommandOutput, ...news });
		},
		kill() {
			died();
			helper.process.kill("SIGKILL");
		},
	};
}

/** Gives each live cell a process of its own, so that a crash or an endless loop costs that cell only. */
export function createIsolates(command: () => HelperCommand, store: Store) {
	let spare: Runner<object> | undefined;
	let closed = false;
	let busy = 0;

	function take(): Runner<object> {
		const runner = spare?.alive ? spare : startRunner(command(), "cell", store);
		spare = undefined;
		return runner;
	}

	return {
		warm(): void {
			try {
				if (!closed && busy === 0) spare = take();
			} catch {
				// The first cell reports it.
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
		close(): void {
			closed = true;
			spare?.kill();
		},
	};
}
