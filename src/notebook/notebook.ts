/** The Notebook as Pi's process sees it: a kernel that starts on demand, and comes back from its checkpoint when it dies. */
import type { CellEnd } from "../code-mode/protocol.ts";
import { type CellJob, type Engine, type Runner, startRunner, type Workshop } from "../code-mode/runner.ts";
import { errorMessage, explainError } from "../common/errors.ts";
import { within } from "../common/values.ts";
import type { Settings } from "../config/schema.ts";
import { killTrees } from "../shell/reaper.ts";
import { notebookPlaces } from "./paths.ts";
import { type Depth, type Kernel, listed, type NotebookRequest, READ_ONLY_ACTIONS, type Unsaved } from "./protocol.ts";

export interface NotebookOptions {
	agentDir: string;
	cwd: string;
	trusted: boolean;
	sessionId: string;
	forkOf: string | undefined;
	settings(): Settings["notebook"];
	workshop: Workshop;
}

type Process = Runner<Kernel>;

const PATIENCE_MS = { interrupt: 2000, status: 5000, hook: 20_000, checkpoint: 60_000 };
/** Large objects are saved once no cell has come for this long, which is sooner than a model answers. */
const IDLE_MS = 300;
const ALL_SAVED: Unsaved = { names: [], urgent: false };
const BUSY = "The kernel does not answer: code is keeping it busy. Terminate the cell, or restart the notebook.";

/** Resolves with `work`, or with undefined once the signal aborts. */
async function unlessAborted<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T | undefined> {
	const aborted = Promise.withResolvers<undefined>();
	const abort = () => aborted.resolve(undefined);
	signal?.addEventListener("abort", abort);
	if (signal?.aborted) abort();
	return Promise.race([work, aborted.promise]).finally(() => signal?.removeEventListener("abort", abort));
}

export class Notebook implements Engine {
	readonly #options: NotebookOptions;
	#process: Process | undefined;
	#opening: Promise<Process> | undefined;
	#initialized: Process | undefined;
	/** The checkpoint that follows a cell. It runs while the model thinks. */
	#saving: Promise<unknown> = Promise.resolve();
	#unsaved = ALL_SAVED;
	#idle: NodeJS.Timeout | undefined;
	/** Startup hooks that failed, and how. They block cells until they are unpinned, or the kernel is restarted. */
	readonly #failedHooks = new Map<string, string>();
	/** For the next result. */
	#news: string[] = [];

	constructor(options: NotebookOptions) {
		this.#options = options;
	}

	get started(): boolean {
		return this.#opening !== undefined;
	}

	async run(job: CellJob): Promise<CellEnd> {
		const ready = this.#settle(({ urgent }) => urgent).then(() => this.#ready());
		const kernel = await unlessAborted(job.signal, ready);
		if (!kernel || job.signal.aborted) {
			return { status: "terminated", notes: ["The cell never began. If the kernel stays busy, restart the notebook."] };
		}
		const running = kernel.run(job, this.#options.settings().plainCommandOutput);
		let end: CellEnd;
		try {
			end = (await unlessAborted(job.signal, running)) ?? (await this.#terminate(kernel, running));
		} catch (error) {
			await this.#recover("The kernel ended, so this cell's bindings are gone.");
			end = { status: "failed", error: explainError(error) };
		}
		void this.#save("quick");
		return { ...end, notes: [...this.#news.splice(0), ...(end.notes ?? [])] };
	}

	/** The status that the model gets unasked. */
	async brief(): Promise<string> {
		await this.#ready().catch((error) => this.#news.push(explainError(error)));
		return this.manage({ action: "status" });
	}

	async manage(request: NotebookRequest, signal?: AbortSignal): Promise<string> {
		const fresh = request.action === "restart" || request.action === "reset";
		if (fresh) {
			await within(
				PATIENCE_MS.hook,
				this.#settle(({ names }) => names.length > 0),
			);
			this.#kill();
			this.#failedHooks.clear();
			await this.#open(request.action === "reset");
			this.#news.unshift(
				request.action === "reset" ? "Dropped the session's bindings." : "Restarted from the last checkpoint.",
			);
			return this.brief();
		}
		const patience = request.action === "status" ? PATIENCE_MS.status : PATIENCE_MS.checkpoint;
		const { helper } = await this.#open();
		const asked = this.#saving.then(() => helper.call("manage", request));
		const answer = await unlessAborted(signal, within(patience, asked));
		if (answer === undefined) throw new Error(signal?.aborted ? "Cancelled." : BUSY);
		// The other actions end with a full checkpoint.
		if (!READ_ONLY_ACTIONS.includes(request.action) && request.action !== "save") this.#unsaved = ALL_SAVED;
		return [...this.#news.splice(0), answer].join("\n");
	}

	/** Takes a last checkpoint, for what changed in the background. */
	async close(): Promise<void> {
		const kernel = this.#process;
		if (!kernel?.alive) return;
		await within(PATIENCE_MS.hook, this.#saving);
		const answers = await within(
			PATIENCE_MS.interrupt,
			kernel.helper.call("ping").catch(() => undefined),
		);
		if (answers) await within(PATIENCE_MS.checkpoint, this.#save("full"));
		this.#kill();
	}

	/** Never rejects. */
	#save(depth: Depth): Promise<unknown> {
		clearTimeout(this.#idle);
		const kernel = this.#process;
		if (!kernel?.alive) return this.#saving;
		this.#saving = kernel.helper.call("autosave", depth).then(
			(unsaved) => {
				this.#unsaved = unsaved;
				if (depth !== "quick" || unsaved.names.length === 0) return;
				this.#idle = setTimeout(() => this.#unsaved.names.length > 0 && this.#save("full"), IDLE_MS).unref();
			},
			() => {},
		);
		return this.#saving;
	}

	/** Waits for the checkpoint under way. What that put off is saved now if it is `due`, and else after the next cell. */
	async #settle(due: (unsaved: Unsaved) => boolean): Promise<void> {
		await this.#saving;
		clearTimeout(this.#idle);
		if (due(this.#unsaved)) await this.#save("full");
	}

	#open(reset = false): Promise<Process> {
		const died = this.#process && !this.#process.alive ? this.#process : undefined;
		if (died) this.#kill();
		this.#opening ??= this.#start(reset, died).catch((error) => {
			this.#kill();
			throw error;
		});
		return this.#opening;
	}

	async #start(reset: boolean, died: Process | undefined): Promise<Process> {
		const { workshop, cwd, settings } = this.#options;
		const kernel = startRunner<Kernel>(workshop, "notebook", cwd);
		this.#process = kernel;
		// The processes that cells started go with it, now and not later, when its number may be another's.
		const { pid } = kernel.helper.process.once("exit", () => killTrees(pid ? [pid] : []));
		if (died) this.#news.push(`${(await died.helper.ended).message}. It restarted from its last checkpoint.`);
		const { names } = this.#unsaved;
		if (names.length > 0) this.#news.push(`The latest changes to ${listed(names)}, if any, were not saved.`);
		this.#unsaved = ALL_SAVED;
		const { maxHeapMiB, profile } = settings();
		const places = notebookPlaces(this.#options);
		this.#news.push(...(await kernel.helper.call("open", { places, maxHeapMiB, profile, reset })));
		return kernel;
	}

	/** The kernel, once its startup hooks have run. */
	async #ready(): Promise<Process> {
		const kernel = await this.#open();
		if (this.#initialized === kernel) return kernel;
		for (const name of await kernel.helper.call("startupHooks")) {
			const failure = this.#failedHooks.get(name) ?? (await this.#runHook(kernel, name));
			if (failure === undefined) continue;
			this.#failedHooks.set(name, failure);
			throw new Error(
				`The startup hook ${name} failed: ${failure}\nNo cell runs until you unpin it, or restart after fixing the cause.`,
			);
		}
		this.#initialized = kernel;
		return kernel;
	}

	async #runHook(kernel: Process, name: string): Promise<string | undefined> {
		const outcome = kernel.helper.call("runStartupHook", name).then(
			() => ({ failure: undefined }),
			(error) => ({ failure: errorMessage(error) }),
		);
		const done = await within(PATIENCE_MS.hook, outcome);
		if (!done || !kernel.alive) this.#kill();
		return done ? done.failure : `it did not finish in ${PATIENCE_MS.hook / 1000} seconds`;
	}

	/** Keeps the kernel if the cell can be stopped for certain. Otherwise only a new process is sure to stop it. */
	async #terminate(kernel: Process, running: Promise<CellEnd>): Promise<CellEnd> {
		if (process.platform !== "win32") kernel.helper.process.kill("SIGINT");
		const stopped = await within(PATIENCE_MS.interrupt, kernel.helper.call("interrupt"));
		if (stopped) return running;
		if (stopped === false) await within(PATIENCE_MS.hook, this.#save("full"));
		await this.#recover(
			`Stopping the cell took a new kernel${stopped === false ? "" : ", so this cell's bindings are gone"}.`,
		);
		return { status: "terminated" };
	}

	async #recover(cause: string): Promise<void> {
		this.#kill();
		this.#news.push(`${cause} Restored the last checkpoint; nothing was run again.`);
		await this.#open().catch((error) => this.#news.push(explainError(error)));
	}

	#kill(): void {
		const kernel = this.#process;
		clearTimeout(this.#idle);
		this.#process = this.#opening = undefined;
		if (kernel?.alive && kernel.helper.process.pid) killTrees([kernel.helper.process.pid]);
		kernel?.kill();
	}
}
