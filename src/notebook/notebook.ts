/**
 * Notebook is Code Mode with a kernel that lasts: one Bun process whose variables stay from cell to cell.
 *
 * This folder is Pi's side. `Notebook` starts the kernel on first use, runs its startup hooks, sends it cells, and asks
 * for a checkpoint after each. When the kernel dies or must be killed, a new one starts from the last checkpoint. The
 * kernel itself is in `native/notebook`.
 *
 * - `declaration.ts`, `read-only.ts`: the `notebook` tool as the model sees it, and as a cell does
 * - `protocol.ts`: the calls between Pi and the kernel
 * - `paths.ts`: the folders of a session, a project and the profiles
 * - `binding-store.ts`: the format of one such folder, and how processes share it
 * - `profiles.ts`: a profile's folder, and how a sandboxed kernel's bindings get there
 * - `temporary.ts`: the checkpoints of a session without a file, and their removal
 * - `expiry.ts`: the limit on what old sessions keep
 * - `kill.ts`: ending a kernel with the programs that its cells started
 */
import type { CellEnd } from "../code-mode/protocol.ts";
import { type CellJob, type Engine, type Runner, type RunnerOptions, startRunner } from "../code-mode/runner.ts";
import { errorMessage, explainError } from "../common/errors.ts";
import { within } from "../common/values.ts";
import type { Settings } from "../config/schema.ts";
import type { Place } from "../sandbox/place.ts";
import { killTrees, signal as sendSignal } from "../shell/reaper.ts";
import type { BindingStore } from "./binding-store.ts";
import { expireSessions } from "./expiry.ts";
import { killKernelProcesses } from "./kill.ts";
import { type NotebookSession, notebookFolders } from "./paths.ts";
import { importBinding, profileStore } from "./profiles.ts";
import {
	type CheckpointDepth,
	type Kernel,
	listNames,
	type NotebookRequest,
	READ_ONLY_ACTIONS,
	type Unsaved,
} from "./protocol.ts";
import { removeAbandonedState, removeTemporaryStateAtExit } from "./temporary.ts";

export interface NotebookOptions extends NotebookSession {
	settings(): Settings["notebook"];
	runnerOptions: RunnerOptions;
	/** Asks the user about a write that the sandbox forbids. Rejects on a no. */
	approveWrite(path: string, reason: string, signal: AbortSignal | undefined): Promise<void>;
}

type KernelProcess = Runner<Kernel>;

const TIMEOUT_MS = { interrupt: 2000, status: 5000, hook: 20_000, checkpoint: 60_000 };
/** Large objects are saved once no cell has come for this long, which is sooner than a model answers. */
const IDLE_MS = 300;
/** Expiry waits this long, so that it does not delay the first turn. */
const EXPIRY_DELAY_MS = 500;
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
	#process: KernelProcess | undefined;
	/** Where `#process` runs. Undefined while the sandbox is off. */
	#place: Place | undefined;
	#opening: Promise<KernelProcess> | undefined;
	/** The kernel whose startup hooks have run. */
	#initialized: KernelProcess | undefined;
	/** The checkpoint that follows a cell. It runs while the model thinks. */
	#saving: Promise<unknown> = Promise.resolve();
	#unsaved = ALL_SAVED;
	#idle: NodeJS.Timeout | undefined;
	/** Startup hooks that failed, and how. They block cells until they are unpinned, or the kernel is restarted. */
	readonly #failedHooks = new Map<string, string>();
	/** What the next result must tell the model. */
	#pendingNotes: string[] = [];

	constructor(options: NotebookOptions) {
		this.#options = options;
		removeAbandonedState(options.agentDir);
		setTimeout(() => expireSessions(options.agentDir).catch(() => {}), EXPIRY_DELAY_MS).unref();
		if (options.temporary) removeTemporaryStateAtExit(options.agentDir);
	}

	get started(): boolean {
		return this.#opening !== undefined;
	}

	async run(job: CellJob): Promise<CellEnd> {
		const ready = this.#finishSaving(({ urgent }) => urgent).then(() => this.#ready());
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
		return { ...end, notes: [...this.#pendingNotes.splice(0), ...(end.notes ?? [])] };
	}

	/** Starts the kernel if need be, and resolves to its status. */
	async startAndDescribe(): Promise<string> {
		await this.#ready().catch((error) => this.#pendingNotes.push(explainError(error)));
		return this.manage({ action: "status" });
	}

	async manage(request: NotebookRequest, signal?: AbortSignal): Promise<string> {
		const fresh = request.action === "restart" || request.action === "reset";
		if (fresh) {
			await within(
				TIMEOUT_MS.hook,
				this.#finishSaving(({ names }) => names.length > 0),
			);
			this.#kill();
			this.#failedHooks.clear();
			await this.#open(request.action === "reset");
			this.#pendingNotes.unshift(
				request.action === "reset" ? "Dropped the session's bindings." : "Restarted from the last checkpoint.",
			);
			return this.startAndDescribe();
		}
		const timeoutMs = request.action === "status" ? TIMEOUT_MS.status : TIMEOUT_MS.checkpoint;
		const { helper } = await this.#open();
		const asked =
			request.action === "save" && this.#place?.confined
				? this.#writeProfile(helper, await this.#approveProfile(request.name ?? "", signal))
				: this.#saving.then(() => helper.call("manage", request));
		const answer = await unlessAborted(signal, within(timeoutMs, asked));
		if (answer === undefined) throw new Error(signal?.aborted ? "Cancelled." : BUSY);
		// The other actions end with a full checkpoint.
		if (!READ_ONLY_ACTIONS.includes(request.action) && request.action !== "save") this.#unsaved = ALL_SAVED;
		return [...this.#pendingNotes.splice(0), answer].join("\n");
	}

	/** Takes a last checkpoint, for what changed in the background. */
	async close(): Promise<void> {
		const kernel = this.#process;
		if (!kernel?.alive) return;
		await within(TIMEOUT_MS.hook, this.#saving);
		const answers = await within(
			TIMEOUT_MS.interrupt,
			kernel.helper.call("ping").catch(() => undefined),
		);
		if (answers) await within(TIMEOUT_MS.checkpoint, this.#save("full"));
		this.#kill();
	}

	/** Other projects and unsandboxed kernels load profiles, and run the functions in them. So the user decides. */
	async #approveProfile(name: string, signal: AbortSignal | undefined) {
		const store = profileStore(notebookFolders(this.#options).profiles, name, (note) => this.#pendingNotes.push(note));
		const reason = `Save the Notebook profile "${name}". Its code runs in any session that loads it.`;
		await this.#options.approveWrite(store.dir, reason, signal);
		return { name, store };
	}

	async #writeProfile(kernel: KernelProcess["helper"], { name, store }: { name: string; store: BindingStore }) {
		await this.#saving;
		const { bindings, summary } = await kernel.call("exportProfile", name);
		await store.replace(bindings.map(importBinding));
		return String(summary);
	}

	/** Starts a checkpoint. Never rejects: the kernel reports a failure with the next result. */
	#save(depth: CheckpointDepth): Promise<unknown> {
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

	/** Waits for the running checkpoint, then saves the bindings that it skipped if `due` says that they cannot wait. */
	async #finishSaving(due: (unsaved: Unsaved) => boolean): Promise<void> {
		await this.#saving;
		clearTimeout(this.#idle);
		if (due(this.#unsaved)) await this.#save("full");
	}

	/** The running kernel, or a new one if there is none or it was started under another sandbox policy. */
	async #open(reset = false): Promise<KernelProcess> {
		const place = await this.#options.runnerOptions.enterSandbox();
		if (this.#process && place !== this.#place) {
			this.#kill();
			this.#pendingNotes.push("The sandbox changed, so the kernel restarted from its last checkpoint.");
		}
		this.#place = place;
		const died = this.#process && !this.#process.alive ? this.#process : undefined;
		if (died) this.#kill();
		this.#opening ??= this.#start(reset, died).catch((error) => {
			this.#kill();
			throw error;
		});
		return this.#opening;
	}

	async #start(reset: boolean, died: KernelProcess | undefined): Promise<KernelProcess> {
		const { runnerOptions, cwd, settings } = this.#options;
		const folders = notebookFolders(this.#options);
		const writable = [folders.session, folders.project].filter((folder) => folder !== undefined);
		const kernel = startRunner<Kernel>(runnerOptions, "notebook", { cwd, place: this.#place, writable });
		this.#process = kernel;
		// The programs that cells started are killed at once: later, the kernel's pid may belong to another process.
		const { pid } = kernel.helper.process.once("exit", () => killTrees(pid ? [pid] : []));
		if (died) this.#pendingNotes.push(`${(await died.helper.ended).message}. It restarted from its last checkpoint.`);
		const { names } = this.#unsaved;
		if (names.length > 0) this.#pendingNotes.push(`The latest changes to ${listNames(names)}, if any, were not saved.`);
		this.#unsaved = ALL_SAVED;
		const { maxHeapMiB, profile } = settings();
		this.#pendingNotes.push(...(await kernel.helper.call("open", { folders, maxHeapMiB, profile, reset })));
		return kernel;
	}

	/** The kernel, once its startup hooks have run. */
	async #ready(): Promise<KernelProcess> {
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

	async #runHook(kernel: KernelProcess, name: string): Promise<string | undefined> {
		const outcome = kernel.helper.call("runStartupHook", name).then(
			() => ({ failure: undefined }),
			(error) => ({ failure: errorMessage(error) }),
		);
		const done = await within(TIMEOUT_MS.hook, outcome);
		if (!done || !kernel.alive) this.#kill();
		return done ? done.failure : `it did not finish in ${TIMEOUT_MS.hook / 1000} seconds`;
	}

	/** Keeps the kernel if the cell can be stopped for certain. Otherwise only a new process is sure to stop it. */
	async #terminate(kernel: KernelProcess, running: Promise<CellEnd>): Promise<CellEnd> {
		const { pid } = kernel.helper.process;
		if (pid && kernel.alive && process.platform !== "win32") sendSignal(this.#place?.programPid(pid) ?? pid, "SIGINT");
		const stopped = await within(TIMEOUT_MS.interrupt, kernel.helper.call("interrupt"));
		if (stopped) return running;
		if (stopped === false) await within(TIMEOUT_MS.hook, this.#save("full"));
		await this.#recover(
			`Stopping the cell took a new kernel${stopped === false ? "" : ", so this cell's bindings are gone"}.`,
		);
		return { status: "terminated" };
	}

	async #recover(cause: string): Promise<void> {
		this.#kill();
		this.#pendingNotes.push(`${cause} Restored the last checkpoint; nothing was run again.`);
		await this.#open().catch((error) => this.#pendingNotes.push(explainError(error)));
	}

	#kill(): void {
		const kernel = this.#process;
		clearTimeout(this.#idle);
		this.#process = this.#opening = undefined;
		const pid = kernel?.alive && kernel.helper.process.pid;
		if (pid) killKernelProcesses(pid);
		kernel?.kill();
	}
}
